"""The corpus's public sources, and how they become its files."""
