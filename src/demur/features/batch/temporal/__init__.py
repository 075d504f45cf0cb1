"""A run's jobs on several machines: Temporal hands them out, and the shared store holds all else.

The check below comes before any file here imports Temporal's library.
"""

from importlib.util import find_spec

from demur.errors import DemurError

if find_spec("temporalio") is None:
    from demur.system.extras import install_command

    raise DemurError(f"--temporal needs an extra. Run: {install_command('temporal')}")
