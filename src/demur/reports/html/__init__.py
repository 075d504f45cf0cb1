"""A report as one HTML file, which asks the network for nothing and can be read without script."""
