"""A terminal workbench for a website's chatbot."""

__version__ = "0.1.0"
