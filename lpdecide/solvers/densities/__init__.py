"""Bring a program on densities to one on cells or sample points, and check it on the densities."""
