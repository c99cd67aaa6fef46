"""Rows as arrays, the rules that act on them, and the passes over them."""
