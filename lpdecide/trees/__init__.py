"""The best small tree under limits. numba is loaded only when one is asked for."""
