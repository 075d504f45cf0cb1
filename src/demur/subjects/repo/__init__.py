"""Reading the user's repository: snapshots, search and checks."""
