"""Putting sensors in rooms: init, provisioning and commissioning."""
