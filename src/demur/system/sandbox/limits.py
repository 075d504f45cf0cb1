"""What a program in the sandbox may use, and how its run ended."""

from dataclasses import dataclass

MIB = 1024 * 1024


@dataclass(frozen=True)
class Limits:
    seconds: float = 120
    memory_bytes: int = 2048 * MIB
    processes: int = 512
    """Threads count too."""
    file_bytes: int = 256 * MIB
    output_bytes: int = 1_000_000
    """A program that prints more is stopped. Far less than this is kept."""


@dataclass(frozen=True)
class Confined:
    started: bool
    """False if the program never ran; `output` then says why."""
    returncode: int
    timed_out: bool = False
    over_limit: str | None = None
    """`memory`, `processes`, `file size` or `output`."""
    output: str = ""
    """Both streams in the order written, with the middle left out when long. Not masked."""
