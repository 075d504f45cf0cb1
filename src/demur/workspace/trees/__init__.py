"""Git: the user's repository, and the trees frozen from it."""
