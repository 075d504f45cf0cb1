"""Vendors' coding agents as seats."""
