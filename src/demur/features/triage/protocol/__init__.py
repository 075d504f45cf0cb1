"""The triage protocol. It does no I/O."""
