"""A case in which a seat writes one message for a party."""
