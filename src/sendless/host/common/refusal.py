"""The error that a model is meant to read."""


class Refusal(Exception):
    """Reaches the model as a tool error, so it says what to do next and never quotes a sender."""
