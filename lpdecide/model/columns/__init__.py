"""Which column of the user's rows holds what. Files, frames and series all go through `roles`."""
