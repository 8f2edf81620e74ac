"""The site as one read-only BACnet/IP device."""
