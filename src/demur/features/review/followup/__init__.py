"""Earlier reviews of the same work, and where their findings are now."""
