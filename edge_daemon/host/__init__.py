"""The machine under the daemon: its clocks, its C library, systemd and the figures in /proc."""
