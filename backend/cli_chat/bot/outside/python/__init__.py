"""`python:package.module:name`: a function in this process."""
