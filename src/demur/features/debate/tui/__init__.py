"""The terminal screen from which the user steers a debate."""
