"""The host's end of `backup` and `restore`. Sent with each command, never installed."""
