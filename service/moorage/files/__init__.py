"""Files as people have them, turned into events that know their place."""
