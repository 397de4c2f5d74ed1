"""The built-in bot. `pipeline.py` shows how it answers."""
