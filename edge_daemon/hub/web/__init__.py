"""The pages, their API, and who may see them."""
