"""`demur review`: seats read a change in private, then examine each other's claims."""
