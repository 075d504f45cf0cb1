"""What surrounds a review: earlier reviews, its findings afterwards, and its pull request."""
