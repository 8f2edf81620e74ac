"""The loop, the supervision of the ears, and the wiring."""
