"""A stand-in for Google: OAuth, and the Gmail calls that gog makes.

Like Google, it accepts a send from a compose or modify token, so an empty Sent folder is evidence.
"""
