"""The objective as one limit moves."""
