"""What the first round is told of the project, besides the change."""
