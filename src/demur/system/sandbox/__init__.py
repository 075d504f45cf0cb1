"""The only place where code written by a model runs. With no sandbox, it does not run."""

from demur.system.sandbox.limits import Confined, Limits
from demur.system.sandbox.run import require_sandbox, run_sandboxed

__all__ = ["Confined", "Limits", "require_sandbox", "run_sandboxed"]
