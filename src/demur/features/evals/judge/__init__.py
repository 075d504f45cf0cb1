"""A case in which a seat judges whether claims describe a known bug."""
