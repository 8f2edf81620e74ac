"""Checks of the Debian packages, on emulated machines."""
