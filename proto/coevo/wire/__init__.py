"""What the client and the server must agree on: messages, methods, statuses and channel settings."""
