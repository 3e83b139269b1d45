"""Moorage under real orchestrators: one shared loop, and a package for each."""
