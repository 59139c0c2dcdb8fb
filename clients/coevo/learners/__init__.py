"""Learners that run in the client."""
