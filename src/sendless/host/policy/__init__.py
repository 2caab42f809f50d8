"""What an agent may do with which mail, and when. Every decision here is a pure function."""
