"""A rule as an expression tree on one row, from which each export target is written."""
