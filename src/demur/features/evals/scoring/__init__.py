"""Turning an eval's stored cases into figures."""
