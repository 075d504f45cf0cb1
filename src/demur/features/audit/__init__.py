"""`demur audit`: finds broken, outdated and oversized documentation, with no model."""
