"""Answering with the site's own sentences, when there is no language model."""

from cli_chat.bot.offline.answerer import Answer, answer

__all__ = ["Answer", "answer"]
