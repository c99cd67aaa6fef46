"""Continuous and counted measurements."""
