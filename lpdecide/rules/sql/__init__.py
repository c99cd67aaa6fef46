"""A rule as one SQL query."""
