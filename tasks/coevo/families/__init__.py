"""Task families behind one interface, so that the server, the store and the clients treat them alike."""
