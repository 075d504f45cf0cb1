"""From what the user chose to a frozen subject."""
