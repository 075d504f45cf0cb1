"""`demur batch`: many reviews on one budget."""
