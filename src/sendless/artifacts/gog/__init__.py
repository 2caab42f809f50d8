"""gog builds on the controller: their profiles, pinning them, and fetching what is pinned."""
