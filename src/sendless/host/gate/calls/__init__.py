"""What every tool call uses: its permissions, its session with the lanes, and idempotent writes."""
