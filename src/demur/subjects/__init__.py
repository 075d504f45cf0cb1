"""What is reviewed: diffs and documents."""
