"""GitLab, hosted and self-managed. Its merge requests are what the rest of demur calls pull requests."""
