"""The event that a host sends on standard input when its agent is about to stop."""

import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from demur.errors import DemurError

INPUT_SECONDS = 5.0
MOST_INPUT_BYTES = 20_000_000
_TOP_OF_TRANSCRIPT = 1_000_000
_TIME = re.compile(rb'"(?:timestamp|startTime)": ?"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)[\d.]*Z"')


@dataclass(frozen=True)
class Stop:
    """What the gate needs to know about one stop."""

    cwd: Path
    session: str
    follows_block: bool
    in_plan_mode: bool
    transcript: str = ""

    def read_start_time(self) -> str | None:
        """When the session began. Every host writes that near the top of its transcript."""
        with suppress(OSError, ValueError):
            if Path(self.transcript).is_file():
                with Path(self.transcript).open("rb") as file:
                    found = _TIME.search(file.read(_TOP_OF_TRANSCRIPT))
                return found[1].decode() + " +0000" if found else None
        return None


def read_stop(stream: IO[bytes]) -> Stop:
    """Read one event from an unbuffered stream, which the host may leave open."""
    values: list[Any] = []
    reader = threading.Thread(target=lambda: values.append(_read_json(stream)), daemon=True)
    reader.start()
    reader.join(INPUT_SECONDS)
    fields = values[0] if values else None
    if not isinstance(fields, dict) or not isinstance(cwd := fields.get("cwd") or ".", str):
        raise DemurError(
            "the hook's input is not a stop event in JSON. An agent runs this command; "
            "to review by hand, run: demur review"
        )
    if not Path(cwd).is_dir():
        raise DemurError(f"the agent's folder {cwd} does not exist. To review by hand, run: demur review")
    return Stop(
        cwd=Path(cwd).absolute(),
        # Stops with no session share one cap a day. A single cap for all time would end the gate for good.
        session=str(fields.get("session_id") or time.strftime("%Y-%m-%d")),
        follows_block=bool(fields.get("stop_hook_active")),
        in_plan_mode=fields.get("permission_mode") == "plan",
        transcript=str(fields.get("transcript_path") or ""),
    )


def _read_json(stream: IO[bytes]) -> Any:
    data = bytearray()
    with suppress(OSError, ValueError, RecursionError):
        while len(data) < MOST_INPUT_BYTES and (more := stream.read(1 << 20)):
            data += more
            with suppress(ValueError):
                return json.loads(data)
    return None
