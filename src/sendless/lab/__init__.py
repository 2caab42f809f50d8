"""Disposable hosts and stand-ins. The entry point is `sendless.lab.api.Lab`."""
