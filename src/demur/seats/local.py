"""A seat that is a model running inside this process, through llama.cpp, and the download of its weights.

llama.cpp always opens a loopback port, so the port gets a random key and no web pages. Requests go through
that port, because closing the connection is what stops a generation.

A download's size is stated before it starts. A file has its final name only when it is whole, and two
processes that want the same one download it once.
"""

import asyncio
import json
import re
import secrets
import shutil
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from demur.errors import DemurError
from demur.seats.api.providers import Endpoint, lab_of_family
from demur.seats.seat import Answer, Request, Seat, SeatError, SeatSettings
from demur.system.extras import install_command
from demur.system.files import user_cache_dir
from demur.system.locks import locked

if TYPE_CHECKING:
    from demur.seats.api.http import HttpClient

T = TypeVar("T")

SMALLEST_TRUSTED_BYTES = 1_000_000_000
_SAFETENSORS = "model.safetensors"
_CHAT = "/v1/chat/completions"
CONTEXT = 12_288
"""With this much, the two default models and their attention caches fit in 16 GB together."""
_TEMPLATE_TOKEN = re.compile(r"<(?=\|\w+\|>)")
"""A token such as `<|im_end|>` in the subject would end the turn, unless a zero-width joiner breaks it."""


@dataclass(frozen=True)
class Weights:
    """Where an embedded model is published."""

    repository: str
    lab: str
    gigabytes: float
    file: str | None = None
    """None when the repository has only safetensors, which are converted here."""
    fallback: str | None = None


MODELS = {
    "qwen": Weights(
        "Qwen/Qwen2.5-Coder-7B-Instruct-GGUF",
        "alibaba",
        4.7,
        "qwen2.5-coder-7b-instruct-q4_k_m.gguf",
        "smollm-360m",
    ),
    "granite": Weights(
        "ibm-granite/granite-3.3-8b-instruct-GGUF",
        "ibm",
        4.9,
        "granite-3.3-8b-instruct-Q4_K_M.gguf",
        "smollm-135m",
    ),
    "smollm-360m": Weights("HuggingFaceTB/SmolLM2-360M-Instruct", "huggingface", 0.7),
    "smollm-135m": Weights("HuggingFaceTB/SmolLM2-135M-Instruct", "huggingface", 0.3),
}


def cached_path(weights: Weights) -> Path:
    return user_cache_dir() / "models" / (weights.file or weights.repository.partition("/")[2] + "-Q8_0.gguf")


def choose_available(name: str) -> str:
    """That model's name, or its fallback's if only the fallback can be had. Nothing is downloaded."""
    weights = MODELS[name]
    if weights.fallback is None or not find_spec("huggingface_hub"):
        return name
    obstacle = _find_obstacle(weights)
    if obstacle is None or _find_obstacle(MODELS[weights.fallback]):
        return name
    print(f"demur: {obstacle}; using the far smaller {weights.fallback}.", file=sys.stderr)
    return weights.fallback


def _find_obstacle(weights: Weights) -> str | None:
    """Why a model that is not on the disk cannot be downloaded."""
    try:
        if not cached_path(weights).exists():
            _check_download(weights, seconds=5)
    except Exception as error:
        return _describe_failure(weights, error)
    return None


def obtain(weights: Weights) -> Path:
    """The model's GGUF file, which is downloaded if need be."""
    path = cached_path(weights)
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with locked(path.with_suffix(".lock")):
                if not path.exists():
                    _download(weights, path)
    except Exception as error:
        raise DemurError(
            f"{_describe_failure(weights, error)}. "
            "Check the network and the disk, or name a file as local:/path/model.gguf."
        ) from None
    return path


def _describe_failure(weights: Weights, error: Exception) -> str:
    """The hub's client raises its own errors, its HTTP library's and its transfer library's."""
    reason = str(error).strip().partition("\n")[0][:120].rstrip(".").removesuffix(": None")
    return f"cannot download {weights.repository} ({reason or type(error).__name__})"


def _check_download(weights: Weights, seconds: float) -> None:
    """Raise if the hub or the disk rules it out. A download would keep retrying a hub that is down."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.utils import logging

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    get_hf_file_metadata(hf_hub_url(weights.repository, weights.file or _SAFETENSORS), timeout=seconds)
    folder = next(filter(Path.exists, cached_path(weights).parents))
    if shutil.disk_usage(folder).free < weights.gigabytes * (1.1e9 if weights.file else 1.7e9):
        raise OSError(f"too little disk space for {weights.gigabytes} GB")


def _download(weights: Weights, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    _check_download(weights, seconds=60)
    print(
        f"demur: downloading {weights.repository} ({weights.gigabytes} GB, once) to {path.parent}",
        file=sys.stderr,
    )
    partial = path.with_suffix(".partial")
    whole = Path(hf_hub_download(weights.repository, weights.file or _SAFETENSORS, local_dir=partial))
    if weights.file is None:
        from demur.seats.gguf_file import DESCRIPTIONS, convert

        for description in DESCRIPTIONS:
            hf_hub_download(weights.repository, description, local_dir=partial)
        whole = partial / path.name
        convert(partial, whole)
    whole.replace(path)
    shutil.rmtree(partial, ignore_errors=True)


class LocalSeat(Seat):
    def __init__(self, name: str, settings: SeatSettings, model: str) -> None:
        super().__init__(name, settings)
        self._source = MODELS.get(model.lower() or "qwen") or _users_file(model)
        self._may_fall_back = not model
        if not all(map(find_spec, ("xllamacpp", "huggingface_hub", "gguf"))):
            raise DemurError(f"the embedded models need an extra. Run: {install_command('local')}")
        self._server: object = None
        self._http: HttpClient | None = None
        self._served = ""
        # One generation already uses every core.
        self.queue, self.concurrency = "local", 1
        self.timeout = settings.timeout or 1800.0
        if isinstance(self._source, Weights):
            self._set_limits(self._source.lab, self._source.gigabytes * 1e9)
        else:
            self._set_limits(lab_of_family(self._source.name), self._source.stat().st_size)

    def _set_limits(self, lab: str | None, size: float) -> None:
        small = self.too_small_to_trust = size < SMALLEST_TRUSTED_BYTES
        self.lab = self.settings.lab or lab
        self.context_tokens = self.settings.context_tokens or (8192 if small else CONTEXT)
        usual = min(700 if small else 2500, self.context_tokens // 4)
        self.max_output_tokens = self.settings.max_output_tokens or usual

    async def prepare(self) -> None:
        if self._http:
            return
        from demur.seats.api.http import HttpClient

        key = secrets.token_urlsafe(32)
        try:
            path = await self._find_file()
            self._server, url = await _in_background(lambda: _serve(path, self.context_tokens, key))
        except DemurError as error:
            raise DemurError(f"seat {self.name}: {error}") from None
        self._served = path.stem
        self._http = HttpClient(Endpoint("local", url, key=key), self.timeout)
        self._http.base_url = url
        # llama.cpp grants no more context than the model was trained for.
        granted = (await self._http.get("/props")).json()["default_generation_settings"]["n_ctx"]
        self.context_tokens = min(self.context_tokens, granted)
        self.max_output_tokens = min(self.max_output_tokens, self.context_tokens // 2)

    async def _find_file(self) -> Path:
        source = self._source
        if isinstance(source, Path):
            return source
        name = next(name for name, weights in MODELS.items() if weights == source)
        if self._may_fall_back:
            name = await _in_background(lambda: choose_available(name))
        self.model, weights = f"local:{name}", MODELS[name]
        self._set_limits(weights.lab, weights.gigabytes * 1e9)
        return await _in_background(lambda: obtain(weights))

    async def ask(self, request: Request) -> Answer:
        if self._http is None:
            raise SeatError("error", "the model is not loaded. Call prepare() first.")
        items, length = (2, 120) if self.too_small_to_trust else (20, 1500)
        shape = {"name": request.kind, "schema": bounded(request.schema, items, length)}
        body = {
            "messages": [
                {"role": "system", "content": request.system},
                {"role": "user", "content": _TEMPLATE_TOKEN.sub("<\u200d", request.prompt)},
            ],
            "response_format": {"type": "json_schema", "json_schema": shape},
            "max_tokens": request.max_output_tokens,
            "temperature": 0.2,
        }
        if request.writing:
            reply = await _read_stream(self._http, body, request.writing)
        else:
            reply = (await self._http.post(_CHAT, json=body)).json()
        choice = reply["choices"][0]
        return Answer(
            text=choice["message"]["content"] or "",
            model=self._served,
            input_tokens=reply["usage"]["prompt_tokens"],
            output_tokens=reply["usage"]["completion_tokens"],
            cost=0.0,
            cut_off=choice["finish_reason"] == "length",
        )

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    async def close(self) -> None:
        http, self._http = self._http, None
        if http:
            await http.aclose()
        # The server stops when its last reference goes.
        self._server = None


async def _read_stream(
    http: "HttpClient", body: dict[str, Any], writing: Callable[[str], None]
) -> dict[str, Any]:
    """The reply in the shape of a whole one."""
    from demur.seats.api.http import streaming

    text, finish, usage = "", None, None
    body = {**body, "stream": True, "stream_options": {"include_usage": True}}
    with streaming():
        async with http.stream("POST", _CHAT, json=body) as response:
            async for line in response.aiter_lines():
                event = json.loads(line.removeprefix("data:")) if line.startswith("data: {") else {}
                usage = event.get("usage") or usage
                for choice in event.get("choices", ()):
                    finish = choice.get("finish_reason") or finish
                    text += choice["delta"].get("content") or ""
                    writing(text)
    if not (finish and usage):
        raise SeatError("error", "the model broke off its reply. Free some memory, and try again.")
    return {"choices": [{"message": {"content": text}, "finish_reason": finish}], "usage": usage}


def bounded(schema: dict[str, Any], items: int, length: int) -> dict[str, Any]:
    """The schema with an end to every list and string, since small models repeat themselves forever."""
    result = dict(schema)
    if "anyOf" in schema:
        result["anyOf"] = [bounded(option, items, length) for option in schema["anyOf"]]
    if "properties" in schema:
        result["properties"] = {key: bounded(one, items, length) for key, one in schema["properties"].items()}
    if "items" in schema:
        result["items"] = bounded(schema["items"], items, length)
        result["maxItems"] = max(schema.get("minItems", 0), min(schema.get("maxItems", items), items))
    if schema.get("type") == "string" and not schema.keys() & {"enum", "const"}:
        result["maxLength"] = max(schema.get("minLength", 0), min(schema.get("maxLength", length), length))
    return result


def _users_file(model: str) -> Path:
    try:
        path = Path(model).expanduser().absolute()
        with path.open("rb") as file:
            start = file.read(4)
    except (OSError, RuntimeError, ValueError):
        near = "".join(f" Did you mean local:{name}?" for name in get_close_matches(model, MODELS, n=1))
        raise DemurError(
            f"{model!r} is neither a readable file nor one of {', '.join(MODELS)}.{near} "
            "Give a file as local:/path/model.gguf."
        ) from None
    if start != b"GGUF":
        raise DemurError(f"{path} is not a GGUF file. Download the model in GGUF format.")
    return path


def _serve(path: Path, context_tokens: int, key: str) -> tuple[object, str]:
    import xllamacpp  # type: ignore[import-untyped]

    options = xllamacpp.CommonParams()
    options.model.path = str(path)
    options.n_ctx = context_tokens
    options.hostnames = ["127.0.0.1"]
    options.api_keys = [key]
    options.ui = options.endpoint_slots = options.warmup = False
    # A cancelled request stops only between batches.
    options.n_batch = options.n_ubatch = 256
    options.cache_ram_mib = 0
    options.verbosity = -1
    try:
        server = xllamacpp.Server(options)
    except RuntimeError:
        raise DemurError(
            f"cannot load {path}. Free some memory or set a lower context_tokens; "
            "if the file is damaged, delete it and download it again."
        ) from None
    return server, server.listening_address


async def _in_background(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but Ctrl-C does not wait for a download to finish."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)
