"""What a host recorded in a period, for `sendless evidence`. Sent with the command, and changes nothing."""
