"""Dataset items: what they are, reading them, and making them from turns and pages."""
