"""Choosing a message's intent and skills, with models learned from the site's examples."""

from cli_chat.bot.classifier.classifier import Classifier

__all__ = ["Classifier"]
