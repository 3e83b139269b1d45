"""What travels and what is stored: events, objects, decisions and configuration."""
