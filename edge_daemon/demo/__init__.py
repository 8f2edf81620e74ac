"""Synthetic rooms, for the demo and the benchmark."""
