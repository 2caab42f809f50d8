"""Who is running this command."""

import getpass
import socket


def user_at_hostname() -> str:
    """It is for display and for records, and is not authenticated."""
    return f"{getpass.getuser()}@{socket.gethostname()}"
