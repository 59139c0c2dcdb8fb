"""The record, in one SQLite file. Only the server uses this package."""
