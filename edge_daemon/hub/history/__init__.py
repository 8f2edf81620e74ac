"""A site's quarter-hour figures: working them out, storing them and backing them up."""
