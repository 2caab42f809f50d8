"""Reads an agent's activity log for the page, as the gate's user. It goes on while the agent is paused."""
