"""The warm worker: a resident process that forks for each command. See docs/speed.md.

The caller hands over its files, arguments, folder and environment, forwards signals, and exits
with the fork's code. Whenever that cannot be done, it runs the command itself.
"""
