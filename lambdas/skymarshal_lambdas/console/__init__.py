"""The web console: its files, and the handler that serves them."""
