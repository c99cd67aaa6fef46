"""One record at a time: its action, the reason for it, and a budget that is paced."""
