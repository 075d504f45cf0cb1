"""Seats that are models running inside this process."""
