"""Attacks on what a running sensor shows: its resource log, and its encrypted traffic."""
