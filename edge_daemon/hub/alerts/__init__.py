"""Tell somebody when a problem lasts, and again when it is mended."""
