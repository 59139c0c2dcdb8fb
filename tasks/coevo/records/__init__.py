"""Plain data shared by the client, the wire, the server and the store: what is reported, and what is kept."""
