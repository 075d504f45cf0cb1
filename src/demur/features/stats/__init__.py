"""`demur stats`: figures from the stored cases."""
