"""The record, and the store that holds records."""
