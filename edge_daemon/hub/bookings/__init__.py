"""Sets each room's bookings against its use: finds no-shows, reports them and releases them."""
