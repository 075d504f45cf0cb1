"""A seat that is any program: one request as JSON on stdin, one reply on stdout.

It runs in an empty folder, and gets only the keys that its own settings name.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from demur.errors import DemurError
from demur.seats.seat import (
    IT_SAID,
    LONGEST_DRAFT,
    MAX_REPLY_BYTES,
    Answer,
    Request,
    Seat,
    SeatError,
    SeatSettings,
)
from demur.subjects.text.masking.api import mask
from demur.system.decoding import decode
from demur.system.disk_space import stop_if_disk_is_full
from demur.system.environment import scrubbed, secret_values
from demur.system.processes import CannotStart, find_program, run
from demur.system.temp_folders import empty_folder

SHOWN_CHARACTERS = 1000


class CommandSeat(Seat):
    reads_disk = True

    def __init__(self, name: str, settings: SeatSettings, key_names: Sequence[str] = ()) -> None:
        super().__init__(name, settings)
        if not settings.command:
            raise DemurError(f'seat {name}: it has no command. Add one, such as command = ["./reviewer"]')
        own = [*filter(None, [settings.api_key_env]), *settings.pass_env]
        self._environment = scrubbed(keep=own, drop=key_names)
        self._secrets = secret_values([*key_names, *filter(None, [settings.api_key_env])])
        try:
            program = find_program(settings.command[0], cwd=Path.cwd(), env=self._environment)
        except CannotStart as error:
            raise DemurError(f"seat {name}: {error}") from None
        self._argv = [program, *settings.command[1:]]

    async def ask(self, request: Request) -> Answer:
        stdin = json.dumps(request.as_json()).encode() + b"\n"

        def printed(output: bytearray) -> None:
            if request.writing:
                start = bytes(output[:LONGEST_DRAFT])
                # The last character may be half written.
                request.writing(start.decode(json.detect_encoding(start), errors="ignore"))

        try:
            async with empty_folder() as folder:
                finished = await run(
                    self._argv,
                    cwd=folder,
                    env=self._environment,
                    stdin=stdin,
                    max_output=MAX_REPLY_BYTES,
                    printed=printed,
                )
        except (CannotStart, OSError) as error:
            stop_if_disk_is_full(error, f"start seat {self.name}")
            raise SeatError("error", str(error)) from None
        if finished.overflowed:
            problem = f"the command printed over {MAX_REPLY_BYTES // 10**6} MB. Make it print only its reply."
            raise SeatError("too_large", problem + self._output_tail(finished.stderr), billed=True)
        if finished.returncode:
            said = self._output_tail(finished.stderr or finished.stdout) or " Run it by hand to see why."
            hint = self._missing_file_hint(folder, _text(finished.stderr))
            raise SeatError("error", f"the command failed ({finished.ending}).{hint}{said}")
        return Answer(text=_text(finished.stdout))

    def _missing_file_hint(self, folder: Path, said: str) -> str:
        """An interpreter names a script that it cannot find by a path that the user never wrote."""
        for argument in map(Path, self._argv[1:]):
            if argument.suffix and not argument.is_absolute() and str(folder.name / argument) in said:
                return f" There is no {argument} beside the config, and a seat runs in an empty folder."
        return ""

    def _output_tail(self, output: bytes) -> str:
        words = mask(_text(output), self._secrets)[0].strip()[-SHOWN_CHARACTERS:]
        return IT_SAID + words if words else ""


def _text(output: bytes) -> str:
    text = decode(output)
    return output.decode(errors="replace") if text is None else text
