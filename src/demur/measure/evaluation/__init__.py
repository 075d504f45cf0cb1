"""Measuring panels on changes whose bugs are known."""
