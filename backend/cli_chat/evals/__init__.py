"""Datasets, scoring, runs, comparison, replay and reports."""
