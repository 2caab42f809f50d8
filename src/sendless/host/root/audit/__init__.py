"""The collector, which the audit runs on a host as root. Standard library only.

It changes nothing, runs no file that it finds, and prints no secret. It only reports facts: the controls
evaluate them on the auditor's machine.
"""
