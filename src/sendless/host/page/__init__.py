"""The owners' page: shows what waits and what an agent did, and takes a person's decisions."""
