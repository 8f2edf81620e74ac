"""The config files: their reader, and a module for each section."""
