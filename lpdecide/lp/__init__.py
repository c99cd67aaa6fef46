"""The linear program and its proof, on arrays alone. Start at `program`, then `linear`."""
