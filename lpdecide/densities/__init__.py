"""The densities that users give, and their integrals."""
