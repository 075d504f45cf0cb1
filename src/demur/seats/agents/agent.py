"""A seat that is a vendor's coding agent: its unmodified program, under the user's own login.

It works in a copy of its own, which `close` removes. It gets no API key unless its settings ask for one, and
no variable of another agent's. A failure is read from what the program reports as one, never from the
model's words, and a report that may hold those is sealed like a reply. A subclass supplies the command line,
the reading of the output, and the login check.
"""

import json
import os
import re
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal
from urllib.parse import urlsplit

from demur.errors import DemurError
from demur.model import Frozen
from demur.seats.agents.copies import Copies
from demur.seats.agents.variables import advise_on_network, build_environment, bypass_proxy
from demur.seats.api.providers import checked_url, lab_of_family
from demur.seats.retries import RetryableError, retried
from demur.seats.seat import (
    IT_SAID,
    TURNED_AWAY,
    Answer,
    Cause,
    Request,
    Seat,
    SeatError,
    SeatSettings,
    own_words,
)
from demur.subjects.text.masking.api import mask
from demur.subjects.text.quotes import JOINER
from demur.system.disk_space import stop_if_disk_is_full
from demur.system.environment import secret_values
from demur.system.network import is_loopback
from demur.system.processes import CannotStart, Finished, find_program, run
from demur.system.temp_folders import empty_folder

MAX_OUTPUT_BYTES = 64_000_000
"""The output holds everything that the agent read, not only its reply."""
PROBE_SECONDS = 45
SHOWN_CHARACTERS = 600
OVERLOAD_SECONDS = 60.0
"""How long an agent is started again after it has first given up. Some give up at once, others after a
random time."""

_UNKNOWN_FLAG = re.compile(
    r"^.*(unknown (option|argument|feature|config)|unexpected argument|invalid value '|' is invalid\.).*",
    re.IGNORECASE | re.MULTILINE,
)
_OVERLOAD = re.compile(
    r"overloaded|high demand|at capacity|rate.?limit|too many requests|throttl|resource.{0,10}exhausted"
    r"|service unavailable|bad gateway",
    re.IGNORECASE,
)
_NO_CONNECTION = re.compile(
    r"unable to verify the first certificate|self.signed certificate|unable to get local issuer"
    r"|UnsupportedProxyProtocol|Invalid proxy configuration|proxy refused|fetch failed",
    re.IGNORECASE,
)
_RESET_TIME = re.compile(
    r"(?:try again|resets?|back)(?:[ ,:]+(?:at|in|on|\d+(?:st|nd|rd|th|[ap]m|[hms])?|[ap]m|UTC"
    r"|(?:day|hour|minute|second)s?|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b){1,12}",
    re.IGNORECASE,
)
_STATUSES: dict[int | None, Cause] = {
    401: "not_logged_in", 402: "usage_limit", 403: "not_logged_in", 404: "bad_model", 413: "too_large",
}  # fmt: skip


class Login(Frozen):
    """Whether a login is there. Only a call can show that it is still valid."""

    state: Literal["yes", "no", "unknown"]
    billed: str | None = None
    """Such as "your Claude subscription"."""
    version: str | None = None
    fix: str | None = None


@dataclass(frozen=True)
class Launch:
    """How to start the program for one turn."""

    arguments: Sequence[str]
    stdin: str
    environment: Mapping[str, str] = field(default_factory=dict)
    """Added to the seat's."""
    cwd: Path | None = None
    """The copy, unless given."""


class AgentSeat(Seat):
    reads_disk = True
    explores = True

    program: ClassVar[str]
    package: ClassVar[str]
    """On npm."""
    tested_version: ClassVar[str]
    login_command: ClassVar[str]
    maker: ClassVar[str | None] = None
    """The lab, unless the model's name shows another."""
    prefixes: ClassVar[tuple[str, ...]] = ()
    """Those of `AGENT_PREFIXES` that are its own."""
    login_variables: ClassVar[tuple[str, ...]] = ()
    """Variables that look like secrets, or like another agent's, but find or give its login."""
    withheld_keys: ClassVar[tuple[str, ...]] = ()
    """Variables that log it in when the user runs it, and that a seat gets only by naming them."""
    key_variable: ClassVar[str | None] = None
    """Where it reads the key that `api_key_env` names. With None, the key keeps its own name."""
    url_variable: ClassVar[str | None] = None
    """Where `base_url` goes. With None, `launch` passes it on."""
    own_files: ClassVar[tuple[str, ...]] = ()
    """Names of the files and folders from which it takes settings or orders. The copy has them renamed."""
    mention: ClassVar[re.Pattern[str] | None] = None
    """The sign with which a prompt makes it load a file or a skill. See `as_text`."""

    def __init__(self, name: str, settings: SeatSettings, key_names: Sequence[str] = ()) -> None:
        super().__init__(name, settings)
        self.chosen_model = (settings.model or "").partition(":")[2].strip() or None
        if self.chosen_model and not re.fullmatch(r"\w[\w.:/@+\[\]~-]*", self.chosen_model):
            raise DemurError(f"{self.chosen_model!r} is not a model's name. Write {self.program}:MODEL.")
        self.lab = settings.lab or lab_of_family(self.chosen_model or "") or self.maker
        self.timeout = settings.timeout or 1200.0
        self.concurrency = settings.concurrency or 4
        self.environment = self._environment(key_names)
        self._secrets = secret_values([*key_names, *filter(None, [settings.api_key_env])])
        self._copies = Copies(self.own_files, self._secrets)
        try:
            self._path = find_program(self.program, cwd=Path.cwd(), env=self.environment)
        except CannotStart:
            message = f"{self.program} is not on PATH. Install it: npm install -g {self.package}"
            raise CannotStart("missing", message) from None

    @abstractmethod
    def launch(self, request: Request, copy: Path, scratch: Path) -> Launch:
        """Say how to start the program. `scratch` is an empty folder outside the copy, for this turn."""

    @abstractmethod
    def answer(self, finished: Finished) -> Answer:
        """Read the program's output. Raise `self.failure(...)`, or `self.crash(...)` if no cause shows."""

    @abstractmethod
    def has_worked(self, finished: Finished) -> bool:
        """Whether the output of a failed run shows that a model ran, which may have been billed."""

    @abstractmethod
    async def find_login(self) -> Login:
        """Check the login, free of charge, through `probe`. `login` adds the version and the usual fix."""

    async def login(self) -> Login:
        """Report the login and the version. Raises `SeatError` if the program cannot start."""
        started = await self.probe("--version")
        if started.returncode:
            raise self.crash(started)
        version = re.search(r"\d+\.\d+[\w.-]*", started.stdout.decode(errors="replace"))
        found = await self.find_login()
        fix = found.fix or (None if found.state == "yes" else f"Run: {self.login_command}")
        return found.model_copy(update={"version": version and version[0], "fix": fix})

    async def ask(self, request: Request) -> Answer:
        require_network()
        return await with_retries(lambda: self.attempt(request), request, self.timeout)

    async def attempt(self, request: Request) -> Answer:
        """Run the program once."""
        try:
            copy = await self._copies.get(request.view)
            async with empty_folder() as scratch:
                launch = self.launch(request, copy, scratch)
                finished = await run(
                    [self._path, *launch.arguments],
                    cwd=launch.cwd or copy,
                    env={**self.environment, **launch.environment},
                    stdin=launch.stdin.encode(errors="replace"),
                    max_output=MAX_OUTPUT_BYTES,
                )
        except (DemurError, OSError) as error:
            stop_if_disk_is_full(error, f"start seat {self.name}")
            raise SeatError("error", str(error)) from None
        if finished.overflowed:
            size = MAX_OUTPUT_BYTES // 10**6
            raise SeatError(
                "too_large", f"{self.program} printed over {size} MB. Review less at a time.", billed=True
            )
        try:
            answer = self.answer(finished)
        except SeatError as error:
            if self.has_worked(finished):
                count_failed_work(error, request)
            raise
        if self.mention:
            # What the model copied from its prompt goes into proofs and patches, so it must be as it was.
            text = re.sub(rf"(?<=[$@])({JOINER}|\\u200[dD])", "", answer.text)
            return answer.model_copy(update={"text": text})
        return answer

    async def close(self) -> None:
        await self._copies.close()

    async def check(self) -> str | None:
        """Raise `SeatError` if a turn would fail for a reason other than the login, or return a warning."""
        return None

    def cloud_variables(self) -> Sequence[str]:
        """Return the variables that hold the login of the cloud that the user has told it to use."""
        return ()

    async def probe(self, *arguments: str, **variables: str) -> Finished:
        """Run the program as a turn would, but in an empty folder, for something that calls no model."""
        require_network()
        try:
            async with empty_folder() as folder:
                argv = [self._path, *arguments]
                finished = await run(
                    argv, cwd=folder, env=self.environment | variables, timeout=PROBE_SECONDS
                )
        except (CannotStart, OSError) as error:
            raise SeatError("error", str(error)) from None
        if finished.timed_out:
            command = " ".join([self.program, *arguments])
            raise SeatError("timeout", f"no answer within {PROBE_SECONDS} s. Try it by hand: {command}")
        return finished

    def as_text(self, prompt: str) -> str:
        """Escape the prompt so that the program finds no command or mention in it. Quotes still match."""
        if self.mention and self.mention.search(prompt):
            note = "An invisible U+200D was put after some $ or @ signs below. It is not in the real text."
            return note + "\n\n" + self.mention.sub(rf"\g<0>{JOINER}", prompt)
        return f"The request:\n{prompt}" if prompt.lstrip().startswith(("/", "!")) else prompt

    def refusal(self, said: str, cause: Cause, status: object = None) -> SeatError:
        """The error for a failure that the program reports.

        Its words may repeat the model's, so they are sealed unless the HTTP status shows that no model ran.
        """
        if status in TURNED_AWAY and own_words(said) == said:
            error = self.failure(cause, said)
        elif cause == "usage_limit" and (reset := _RESET_TIME.search(own_words(said))):
            error = self.failure(cause, reset[0], sealed=said)
        else:
            error = self.failure(cause, f"HTTP {status}" if status in range(400, 600) else "", sealed=said)
        return retryable_if_passing(error, said, status)

    def failure(self, cause: Cause, said: str = "", *, sealed: str = "") -> SeatError:
        """Build an error from the cause, the program's message, the fix, and last the sealed text."""
        key = self.settings.api_key_env
        no_access = ("is not logged in", f"Run: {self.login_command}")
        if key:
            no_access = ("was refused", f"Check the key in {key}.")
        elif self.cloud_variables():
            no_access = ("was refused by its cloud", "Renew your login to that cloud.")
        problem, fix = {
            "not_logged_in": no_access,
            "usage_limit": ("has used up its plan", "Try again when it resets."),
            "bad_model": (
                f"cannot use {self.chosen_model or 'its default model'}",
                f"Name a model that your account has, as {self.program}:MODEL.",
            ),
            "unknown_flag": (
                "does not know a setting that demur needs",
                f"Update demur, or run: npm install -g {self.package}@{self.tested_version}",
            ),
            "unreachable": ("cannot reach its server", advise_on_network(self.environment)),
            "timeout": ("gave up waiting for its server", "Try again."),
            "too_large": ("found the request too large", ""),
        }.get(cause, ("failed", "Try again."))
        words, rest = shorten(said, self._secrets).rstrip("."), shorten(sealed, self._secrets)
        message = f"{self.program} {problem}{words and f' ({words})'}. {fix}".rstrip()
        return SeatError(cause, f"{message.rstrip('.')}.{IT_SAID}{rest}" if rest else message)

    def crash(self, finished: Finished) -> SeatError:
        """Build the error for an exit that the program's output does not explain."""
        stderr = finished.stderr.decode(errors="replace")
        # A flag is refused before the first event. After it, the log may be about the model's own commands.
        never_started = finished.returncode and not events(finished.stdout)
        if never_started and (line := _UNKNOWN_FLAG.search(own_words(stderr))):
            return self.failure("unknown_flag", line[0])
        if never_started and _NO_CONNECTION.search(own_words(stderr)):
            return self.failure("unreachable", sealed=stderr)
        return self.failure("error", f"{finished.ending}, with no reply", sealed=stderr)

    def _environment(self, key_names: Sequence[str]) -> dict[str, str]:
        kept = [*self.login_variables, *self.cloud_variables(), *self.settings.pass_env]
        environment = build_environment(kept, key_names, self.prefixes)
        if name := self.settings.api_key_env:
            key = os.environ.get(name, "").strip()
            if not key:
                raise DemurError(f"{name} is not set. Set it, or remove api_key_env to use your login.")
            environment[self.key_variable or name] = key
        if self.settings.base_url is not None:
            url = checked_url(self.maker or "openai-compatible", self.settings.base_url)
            if is_loopback(url):
                bypass_proxy(environment, urlsplit(url).hostname or "")
            if self.url_variable:
                environment[self.url_variable] = url
        return environment


async def with_retries(attempt: Callable[[], Awaitable[Answer]], request: Request, seconds: float) -> Answer:
    """Start an agent again while its failures may pass. Its own retries can make each attempt long."""
    return await retried(attempt, request, seconds, patience=OVERLOAD_SECONDS)


def retryable_if_passing(error: SeatError, said: str, status: object) -> SeatError:
    """The error, as a `RetryableError` if the agent's message or the status shows that it may pass."""
    is_busy = status in (429, 502, 503, 504, 529) or bool(_OVERLOAD.search(own_words(said)))
    if error.cause != "error" or not (is_busy or status == 500):
        return error
    passing = RetryableError(error.cause, str(error))
    passing.overload = is_busy
    return passing


def count_failed_work(error: SeatError, request: Request) -> None:
    """Have the budget count an attempt that failed after a model had run."""
    if error.cause == "too_large" and not error.billed:
        # Marked as billed, the request would not be sent again in smaller parts.
        request.budget.write_off()
    else:
        error.billed = True


def shorten(said: str, secrets: Sequence[str]) -> str:
    """Mask a program's message, put it on one line, and cut out its middle if it is long."""
    words, half = " ".join(mask(said, secrets)[0].split()), SHOWN_CHARACTERS // 2
    return f"{words[:half]} ... {words[-half:]}" if len(words) > SHOWN_CHARACTERS else words


def link_settings(source: Path, target: Path) -> None:
    """Make a folder of links to an agent's settings files, leaving out its Markdown instructions."""
    target.mkdir(parents=True)
    for file in source.glob("*"):
        if file.is_file() and file.suffix.lower() != ".md":
            (target / file.name).symlink_to(file.absolute())


def events(output: bytes) -> list[dict[str, Any]]:
    """The lines that are JSON objects. Wrappers and updaters print others."""
    found = []
    for line in output.split(b"\n"):
        if line.lstrip().startswith(b"{"):
            try:
                found.append(json.loads(line.decode(errors="replace")))
            except (ValueError, RecursionError):
                continue
    return found


def cause_in(said: str, words: Mapping[Cause, str], status: int | None = None) -> Cause:
    """Find the cause by the message, or else by the status. A 429 alone is not a used-up plan."""
    told = (cause for cause, pattern in words.items() if re.search(pattern, own_words(said), re.IGNORECASE))
    otherwise: Cause = "unreachable" if _NO_CONNECTION.search(own_words(said)) else "error"
    return next(told, _STATUSES.get(status, otherwise))


def require_network() -> None:
    if os.environ.get("CODEX_SANDBOX_NETWORK_DISABLED") == "1":
        raise SeatError(
            "unreachable",
            "demur is running in Codex's sandbox, which has no network. Let Codex run it outside the "
            "sandbox, or give Codex demur's tools with: demur install codex",
        )
