"""What hosts get from outside the kit: gog builds, OpenClaw and wheels, each pinned by digest."""
