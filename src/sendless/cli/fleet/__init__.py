"""The commands that work on hosts through pyinfra. They run under gevent, and no others do."""
