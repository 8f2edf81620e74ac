"""Topics and payloads, each encoded and decoded in one place. Standard library only."""
