"""Rooms whose talkers are known, mixed from the corpus."""
