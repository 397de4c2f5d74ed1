"""Pure functions that read text: money, numbers, times, contacts, links, sentences, Markdown."""
