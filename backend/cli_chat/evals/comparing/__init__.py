"""What changed: between two runs, or between a stored turn and its replay."""
