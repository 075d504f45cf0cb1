"""Code hosts, from which demur reads a pull request and to which it posts a review."""
