"""From a website to the passages that answer a question."""
