"""Decide whether one reply meets what is expected of it."""
