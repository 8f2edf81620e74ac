"""From scenes to an int8 model."""
