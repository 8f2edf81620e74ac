"""One module for each payload convention."""
