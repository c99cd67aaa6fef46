"""Rules whose limits hold on new rows with a stated chance."""
