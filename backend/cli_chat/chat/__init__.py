"""Conversations: load the history, run the bot, store and log the turn."""
