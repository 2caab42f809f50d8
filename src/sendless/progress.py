"""Progress messages, on stderr so that they never mix with a command's result."""

from rich.console import Console

# Markup is off because much of what we print comes from a host or a user's file.
progress = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
