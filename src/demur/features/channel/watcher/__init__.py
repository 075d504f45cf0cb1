"""The watcher, which starts each party of a channel when its turn comes."""
