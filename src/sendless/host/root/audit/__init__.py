"""What the audit runs on a host, as root. Standard library only.

It changes nothing, runs no file that it finds, and prints no secret. It judges nothing either: it reports
what it saw, and the controls decide on the auditor's machine.
"""
