"""The exception whose message is shown to the model."""


class Refusal(Exception):
    """Becomes an MCP tool error. Its message should give the next step, and must never quote a sender."""
