"""Putting items to the bot, and grading what comes back."""
