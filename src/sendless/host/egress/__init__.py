"""The egress service: it holds an agent's keys, and is its only way out of the host."""
