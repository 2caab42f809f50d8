"""The program inside a stand-in build. tests/lab/contract checks that it behaves like real gog.

Standard library only. It starts thousands of times in a test run, so each command imports only what it uses.
It implements the commands that the kit and its tests use, and fails with a clear message on the others.
"""
