"""The review queue: what needs a person, and the answers that a person writes for it."""
