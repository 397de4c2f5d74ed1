"""Test cases: what an item is, reading items, and keeping a turn as one."""
