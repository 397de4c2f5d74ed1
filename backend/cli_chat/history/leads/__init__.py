"""Leads, as records of their own beside the conversations."""
