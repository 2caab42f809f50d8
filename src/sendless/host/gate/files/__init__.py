"""Attachments on their way to and from the agent. File contents never pass through the model."""
