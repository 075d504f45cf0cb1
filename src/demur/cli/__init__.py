"""The command line: a thin shell over the public API.

`commands/` holds the commands that work on any case. A feature declares its own; see `demur.registry`.
"""

from demur.cli.exits import main, run

__all__ = ["main", "run"]
