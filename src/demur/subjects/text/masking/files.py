"""Files that exist to hold secrets. Their names and layout are shown, and none of their values.

Each line is judged alone, because a hunk can start anywhere. A line that is not understood is masked whole.
"""

import re
from collections.abc import Iterator

from demur.subjects.text.masking.markers import ANY_MARKER, Secret, Span, split_lines
from demur.subjects.text.masking.values import looks_random

_TEMPLATE = re.compile(
    r"[._-](?:example|sample|template|tmpl|tpl|dist|schema)s?(?:\.|$)|^(?:example|sample)[._-]"
)
_SOURCE = re.compile(
    r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|php|java|kt|cs|c|h|cpp|swift|exs?|sh|md|rst|html|tf|pub)$"
)
_BACKUP = re.compile(r"(?:\.(?:bak|backup|old|orig|save|local)|~)$")
_WITHOUT_NAMES = re.compile(
    r"id_(?:rsa|dsa|ecdsa|ed25519)[\w.-]*|ssh_host_\w+_key|.*\.(?:key|pem|p8|p12|pfx|ppk|jks|keystore|keytab)"
    r"|\.?pgpass(?:\.conf)?|\.?htpasswd|\.git-credentials|\.vault[-_](?:token|pass(?:word)?)(?:\.txt)?"
    r"|\.(?:token|secret|password)|.+\.(?:token|password)|(?:.*[._-])?(?:password|token|secret|api_?key)\.txt"
)
_NETRC = re.compile(r"[._]netrc|\.authinfo")
_WITH_NAMES = re.compile(
    r"\.env(?:[._-].*|rc)?|.*\.env|\.flaskenv|\.dev\.vars|.*\.tfvars(?:\.json)?|.*\.tfstate"
    r"|\.npmrc|\.pypirc|\.my\.cnf|\.s3cfg|\.boto|\.dockercfg|\.terraformrc|kubeconfig|.*\.kubeconfig"
    r"|(?:.*[._-])?(?:secrets?|credentials?)(?:\.\w+)?\.(?:json|ya?ml|toml|ini|properties|conf|cfg|txt|csv)"
    r"|\.?credentials|\.?secrets|.+\.secrets?|client_secret.*\.json|service[-_]?account.*\.json"
)
_IN_FOLDER = re.compile(
    r"(?:^|/)(?:\.docker/config\.json|\.kube/config|\.config/gh/hosts\.yml|\.?secrets/[^/.]+(?:\.txt)?)$"
)
_NAME = re.compile(
    r"""[ \t]*+(?:[#;]++[ \t]*+)?(?:-[ ]|export[ ]|set[ ])?
    (?P<name>"[^"]{1,200}"|//[^\s=]{1,200}|@[\w-]{1,80}:registry|[A-Za-z_][\w.-]{0,100}+)
    [ \t]*+(?:=(?!=*$)|:(?=\s|$)|(?<![a-z])=$)[ \t]*+""",
    re.VERBOSE,
)
_LAYOUT = re.compile(r"\s*+(?:[\[\]{}(),|>#\"'-]*+|\[[\w .:-]{1,60}\]|-----[A-Z0-9 ]+-----)\s*")
_REFERENCE = re.compile(r"\$\{\w+\}|\$[A-Z_]+|\$?\{\{[^{}\"']*\}\}")
_JSON_TOKEN = re.compile(r'"((?:[^"\\\n]|\\.)*+)"?(\s*+:)?|([^\s"{}\[\],:]++)')
_NETRC_WORDS = {"machine", "default", "login", "password", "account", "macdef"}
_KUBERNETES_SECRET = re.compile(r"""\bkind["']?: *["']?Secret\b""")
_KUBERNETES_DATA = re.compile(r"""[ ]*+["']?(?:data|stringData)["']?:""")


def holds_secrets(path: str) -> bool:
    """Whether a file with this path exists to hold secrets. Source code and templates do not."""
    path = path.replace("\\", "/").lower()
    name = _file_name(path)
    if _TEMPLATE.search(name) or _SOURCE.search(name):
        return False
    shapes = (_WITHOUT_NAMES, _NETRC, _WITH_NAMES)
    return bool(any(shape.fullmatch(name) for shape in shapes) or _IN_FOLDER.search(path))


def find_values(path: str, text: str) -> Iterator[Secret]:
    """Every value in a file, or in a part of a file, that holds secrets."""
    name = _file_name(path)
    if _NETRC.fullmatch(name):
        spans = [
            word.span()
            for word in re.finditer(r"(?:\[masked secret\]|\S)+", text)
            if word[0] not in _NETRC_WORDS
        ]
    elif name.endswith((".json", ".tfstate")):
        spans = [token.span(token.lastindex or 0) for token in _JSON_TOKEN.finditer(text) if not token[2]]
    else:
        named = not _WITHOUT_NAMES.fullmatch(name)
        spans = [span for at, line in split_lines(text) for span in _value_in(line, at, named=named)]
    yield from (
        [(start, end)] for start, end in spans if start < end and not ANY_MARKER.fullmatch(text, start, end)
    )


def find_kubernetes_values(text: str) -> Iterator[Secret]:
    """Every value under `data` or `stringData` in the Kubernetes Secrets that the text holds."""
    if "Secret" not in text and "stringData" not in text:
        return
    offset = 0
    for document in text.split("\n---"):
        is_secret = bool(_KUBERNETES_SECRET.search(document))
        depth = None
        for at, line in split_lines(document):
            indent = len(line) - len(line.lstrip())
            if depth is not None and (indent > depth or not line.strip()):
                if "{{" not in line:
                    yield from ([span] for span in _value_in(line, offset + at, named=True))
            elif _KUBERNETES_DATA.match(line) and (is_secret or "stringData" in line):
                depth = indent
                yield from ([span] for span in _value_in(line, offset + at, named=True))
            else:
                depth = None
        offset += len(document) + len("\n---")


def _file_name(path: str) -> str:
    return _BACKUP.sub("", path.replace("\\", "/").rpartition("/")[2].lower())


def _value_in(line: str, offset: int, *, named: bool) -> Iterator[Span]:
    line = line.rstrip()
    start, end = len(line) - len(line.lstrip()), len(line)
    name = _NAME.match(line) if named else None
    if name and not looks_random(name["name"]):
        start = name.end()
    elif _LAYOUT.fullmatch(line):
        return
    elif line.startswith("# ", start):
        start += 2
    if quoted := re.fullmatch(r"""(["'])(.*)\1,?""", line[start:]):
        start, end = start + 1, start + quoted.end(2)
    value = line[start:end]
    if value.strip("[]{}|>-") and not ANY_MARKER.fullmatch(value) and not _REFERENCE.fullmatch(value):
        yield offset + start, offset + end
