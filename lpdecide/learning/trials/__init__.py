"""Rules from trials and logs, whose rows each show the outcomes of one action."""
