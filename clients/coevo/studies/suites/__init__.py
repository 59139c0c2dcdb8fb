"""Frozen suites of dynamics tasks."""
