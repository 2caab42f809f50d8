"""The audit: a collector gathers facts on a host, controls evaluate them, and reports show the result."""
