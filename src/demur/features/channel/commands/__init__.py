"""The subcommands of `demur channel`."""
