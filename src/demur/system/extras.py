"""The command that adds an extra to this very copy of demur, however it was installed.

No command may fetch whatever an index keeps under demur's name, or undo an extra that is already there.
"""

import json
import re
import shlex
import sys
import tomllib
from contextlib import suppress
from importlib.metadata import Distribution, PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname


def install_command(extra: str) -> str:
    words = [sys.executable, "-m", "pip", "install", f"demur[{extra}]"]
    with suppress(PackageNotFoundError):
        installed, prefix = distribution("demur"), Path(sys.prefix)
        if (prefix / "pipx_metadata.json").exists():
            words = ["pipx", "inject", prefix.name, *_requirements(installed, extra)]
        elif again := _as_uv_tool(installed, prefix, extra):
            words = again
        elif find_spec("pip") is None:
            words = ["uv", "pip", "install", "--python", sys.executable, *_requirements(installed, extra)]
    if sys.platform == "win32":
        return " ".join(word if re.fullmatch(r"[\w.:\\-]+", word) else f'"{word}"' for word in words)
    return shlex.join(words)


def _requirements(installed: Distribution, extra: str) -> list[str]:
    parts = (requirement.partition(";") for requirement in installed.requires or ())
    return [name.strip() for name, _, marker in parts if re.search(rf"extra == ['\"]{extra}['\"]", marker)]


def _as_uv_tool(installed: Distribution, prefix: Path, extra: str) -> list[str] | None:
    """uv forgets all that a new `tool install` leaves out. None where the first one cannot be repeated."""
    with suppress(OSError, ValueError, KeyError):
        receipt = tomllib.loads((prefix / "uv-receipt.toml").read_text(encoding="utf-8"))["tool"]
        (tool,) = receipt["requirements"]
        wanted = f"demur[{','.join(sorted({*tool.get('extras', ()), extra}))}]"
        words = ["uv", "tool", "install", *(["--python", receipt["python"]] if "python" in receipt else [])]
        if not (noted := installed.read_text("direct_url.json")):
            return [*words, wanted + tool.get("specifier", "")]
        origin = json.loads(noted)
        url = origin["url"]
        if url.startswith("file:") and not Path(url2pathname(urlsplit(url).path)).exists():
            return None
        if vcs := origin.get("vcs_info"):
            url = f"{vcs['vcs']}+{url}" + (f"@{rev}" if (rev := vcs.get("requested_revision")) else "")
        if folder := origin.get("subdirectory"):
            url += f"#subdirectory={folder}"
        editable = ["--editable"] if origin.get("dir_info", {}).get("editable") else []
        return [*words, *editable, f"{wanted} @ {url}"]
    return None
