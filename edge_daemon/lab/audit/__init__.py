"""Attacks on hushcount, by someone who has its source code. docs/attacks.md describes them."""
