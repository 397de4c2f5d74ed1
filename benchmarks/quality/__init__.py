"""Retrieval, answers, intents and skills against labelled data. See docs/quality.md."""
