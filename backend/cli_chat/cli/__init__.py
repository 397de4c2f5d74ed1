"""The commands. Only this package prints or chooses an exit code."""
