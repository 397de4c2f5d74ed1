"""Run a dataset, keep the results, and compare them with a lock or another run."""
