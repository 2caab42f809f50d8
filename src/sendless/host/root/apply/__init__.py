"""The host's half of apply and the operators' commands. It is sent with each command."""
