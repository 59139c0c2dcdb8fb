"""A live view of a server's record, in the browser. It only reads, and only through a client.

`serve_dashboard` runs it. Its pages are made of the report's parts: see `coevo.report.pages`.
"""

from coevo.dashboard.hosting import serve_dashboard

__all__ = ["serve_dashboard"]
