"""Provision hosts on which an OpenClaw agent can read and draft Gmail and cannot send it."""

__version__ = "0.2.0"
