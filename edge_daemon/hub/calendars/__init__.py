"""Reads each room's calendar, and keeps only when its bookings start and end."""
