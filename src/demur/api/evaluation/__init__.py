"""Holding the reviews of an eval, and scoring them."""
