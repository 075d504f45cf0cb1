"""One file for each format. They draw blocks or remarks."""
