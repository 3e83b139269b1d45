"""The read-only web page over a log: its server, its data and its static files."""
