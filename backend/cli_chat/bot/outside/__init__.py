"""Bots that users bring: a Python function, or an Agent Client Protocol agent."""
