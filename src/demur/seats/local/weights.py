"""The embedded models' files: which they are, and how they get into the user's cache.

A download's size is stated before it starts. A file has its final name only when it is whole, and two
processes that want the same one make it once.
"""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from demur.errors import DemurError
from demur.system.files import user_cache_dir
from demur.system.locks import locked


@dataclass(frozen=True)
class Weights:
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


def obtain(weights: Weights) -> tuple[Weights, Path]:
    """The model's GGUF file, or else its fallback's."""
    from huggingface_hub.utils import logging

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    path = cached_path(weights)
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with locked(path.with_suffix(".lock")):
                if not path.exists():
                    _fetch(weights, path)
    # The hub's client raises its own errors, its HTTP library's and its transfer library's.
    except Exception as error:
        reason = (
            str(error).strip().partition("\n")[0][:120].rstrip(".").removesuffix(": None")
            or type(error).__name__
        )
        problem = f"cannot download {weights.repository} ({reason})"
        if weights.fallback is None:
            raise DemurError(
                f"{problem}. Check the network and the disk, or seat a file as local:/path/model.gguf."
            ) from None
        print(f"demur: {problem}; using the far smaller {weights.fallback}.", file=sys.stderr)
        return obtain(MODELS[weights.fallback])
    return weights, path


def _fetch(weights: Weights, path: Path) -> None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    name = weights.file or "model.safetensors"
    # One try with a short limit, because the download itself keeps retrying a hub that is out of reach.
    get_hf_file_metadata(hf_hub_url(weights.repository, name), timeout=5 if weights.fallback else 60)
    if shutil.disk_usage(path.parent).free < weights.gigabytes * (1.1e9 if weights.file else 1.7e9):
        raise OSError(f"too little disk space for {weights.gigabytes} GB")
    print(
        f"demur: downloading {weights.repository} ({weights.gigabytes} GB, once) to {path.parent}",
        file=sys.stderr,
    )
    partial = path.with_suffix(".partial")
    whole = Path(hf_hub_download(weights.repository, name, local_dir=partial))
    if weights.file is None:
        from demur.seats.local.conversion import DESCRIPTIONS, convert

        for description in DESCRIPTIONS:
            hf_hub_download(weights.repository, description, local_dir=partial)
        whole = partial / path.name
        convert(partial, whole)
    whole.replace(path)
    shutil.rmtree(partial, ignore_errors=True)
