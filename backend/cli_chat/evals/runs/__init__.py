"""What came of a run: its results, its metrics, and its forms on disk."""
