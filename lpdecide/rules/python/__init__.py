"""A lowered rule as Python source, to export and to decide one record."""
