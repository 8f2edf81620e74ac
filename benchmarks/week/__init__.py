"""A simulated working week, from sound to the report of no-shows and the air supplied."""
