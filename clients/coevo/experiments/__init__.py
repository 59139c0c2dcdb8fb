"""Searches, co-evolution, audits and studies, recorded through the server."""
