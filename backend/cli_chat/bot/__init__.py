"""Bots: each turns a request into a stream of events."""
