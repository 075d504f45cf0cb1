"""Secrets that the kind of file gives away: files of secrets, configuration files and Kubernetes Secrets.

A file that exists to hold secrets shows its names, its layout and its commands, and none of its values.
Each line is judged alone, because a hunk can start anywhere. A line that is not understood is masked whole.
"""

import base64
import re
from collections.abc import Iterator

from demur.subjects.text.masking.markers import ANY_MARKER, Secret, Span, split_lines
from demur.subjects.text.masking.values import Strength, is_harmless, is_label, looks_random, strength_of

_TEMPLATE = re.compile(
    r"[._-](?:example|sample|template|tmpl|tpl|dist|schema)s?(?:\.|$)|^(?:example|sample)[._-]"
)
_SOURCE = re.compile(
    r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|php|java|kt|cs|c|h|cpp|swift|exs?|scala|sbt|cc|hpp|mm?|ino|pyi|svelte|erl|hs|dart|lua|pl|r|vue|groovy|gradle)$"
)
_NOT_DATA = re.compile(
    r"\.(?:sh|bash|zsh|ps1|bat|mk|md|rst|html|tf|pub)$|^(?:dockerfile|containerfile|makefile|jenkinsfile|justfile)\b"
)
_SHELL_ENVIRONMENT = re.compile(r"\.envrc(?:\..*)?|(?:.*\.env|\.env[._-].*|\.secrets?)\.(?:sh|bash|zsh)")
_CONFIGURATION = re.compile(
    r"\.(?:properties|ini|conf|cfg|cnf|config|ya?ml|toml|service)$|(?:^|\.)env\.|^\.\w+rc$"
)
_COPY = re.compile(
    r"^\.?#|(?:[._-](?:bak|backup|old|orig|save|tmp|dec|decrypted|plain)|(?<!^env)\.local|\.\d{1,8}"
    r"|(?: -)? copy(?: \d+)?| ?\(\d+\)| \d+|[~#]){1,4}$| copy(?: \d+)?(?=\.)| \(\d+\)(?=\.)"
)
"""What editors, file managers and decryption add to the name of a file."""
_WITHOUT_NAMES = re.compile(
    r"id_(?:rsa|dsa|ecdsa|ed25519)[\w.-]*|ssh_host_\w+_key|.*\.(?:key|pem|p8|p12|pfx|ppk|jks|keystore|keytab)"
    r"|\.?pgpass(?:\.conf)?|\.?htpasswd|\.git-credentials|\.vault[-_](?:token|pass(?:word)?)(?:\.txt)?"
    r"|\.(?:token|secret|password)|.+\.(?:token|password)|(?:.*[._-])?(?:password|token|secret|api_?key)\.txt"
)
_NETRC = re.compile(r"[._]netrc|\.authinfo")
_WITH_NAMES = re.compile(
    r"\.env(?:[ ._-].*|rc)?|.*\.env|\.flaskenv|\.dev\.vars|.*\.tfvars(?:\.json)?|.*\.tfstate"
    r"|(?:.*\.)?env[._-](?:local|dev|development|test|stage|staging|prod|production|secrets?)(?:\.local)?"
    r"|\.npmrc|\.pypirc|\.my\.cnf|\.s3cfg|\.boto|\.dockercfg|\.terraformrc|kubeconfig|.*\.kubeconfig"
    r"|.+\.secrets?|client_secret.*\.json|service[-_]?account.*\.json"
)
_IN_FOLDER = re.compile(r"(?:^|/)(?:\.docker/config\.json|\.kube/config|\.config/gh/hosts\.yml)$")
_DATA_SUFFIX = r"\.(?:json|ya?ml|toml|ini|properties|conf|cfg|txt|csv)"
_CALLED_SECRETS = re.compile(
    rf"(?:^|[/._-])(?:secrets?|credentials?)(?:\.\w+)?{_DATA_SUFFIX}$|(?:^|/)\.?(?:credentials|secrets)$"
    rf"|(?:^|/)\.?secrets/(?:[^/.]+|.*{_DATA_SUFFIX})$"
)
"""Paths that may also belong to code that handles secrets."""
_CODE_PATH = re.compile(
    r"(?:^|/)(?:\.github/(?:workflows|actions)|tasks|handlers|playbooks)/.*\.ya?ml$|(?:^|/)s?bin/[^/.]+$"
    r"|/(?:package\.json|tsconfig\.json|cargo\.toml|pyproject\.toml|requirements\.txt|kustomization\.ya?ml)$"
)
_CODE_TEXT = re.compile(
    r"\A\s{0,2}#!/|^(?:jobs|steps|stages):\s*$|^ *+(?:runs-on:|(?:- )?ansible\.builtin\.)"
    r"|^- hosts:|^  tasks:\s*$|^- name: .*\n  (?:shell|command|copy|template|file):"
    r"|^kind: (?:Deployment|(?:Cron)?Job|Pod|ExternalSecret)\b",
    re.MULTILINE,
)
_PROGRAM = (
    r"(?:rm|mv|cp|ln|dd|cat|curl|wget|nc|ssh|scp|sudo|chmod|chown|eval|exec|source|\.|bash|sh|python3?|node|npx?|git"
    r"|docker|kubectl|\.{0,2}/[\w./-]+) "
)
_COMMAND = re.compile(rf"[ \t]*+{_PROGRAM}(?![=:])")
_SHELL_COMMAND = re.compile(r"[ \t]*+(?:#!/|[\w./~\[{$\"()-]++ (?!=)|[a-z_]+;?$|[.~]?/[\w./-]+\.\w+$)")
_SHELL_ASSIGNMENT = re.compile(
    r"""(?:^|(?<=[\s;]))[A-Za-z_]\w*+=((?:"(?:[^"\\]|\\.)*+"?|'[^']*+'?|\$\([^)]*+\)|\\.|[^\s;&|"'])++)"""
)
_COMMAND_IN_VALUE = re.compile(
    rf"\$\([a-z./][\w./-]*+(?: [^)]*+)?\)|`[a-z]+ [^`]*+`|(?:;|&&|\|) *{_PROGRAM}.*"
)
_SETTING = re.compile(
    r"""^[ \t]*+(?:[#;] ?)?(?:- )?["']?(?P<name>[A-Za-z_][\w.-]{0,100}+)["']?(?:[ \t]*+[=:][ \t]*+|[ \t]++)
    ["']?(?P<value>[^\s"'!&*|>$\[{][^\s"']{3,200}?)["']?;?[ \t]*+(?:[ ]\#.*|(?<=[ \t])\#.*)?\r?$""",
    re.MULTILINE | re.VERBOSE,
)
_SETTING_WORD = re.compile(
    r"(?i)string|required|optional|include|omit|inherit|read|write|enabled?|disabled?|prompt|same-origin|default"
)
_BASE64_FIELD = re.compile(r"""^[ ]++[\w.-]++: ["']?([A-Za-z\d+/]{6,}+={0,2})["']?\r?$""", re.MULTILINE)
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
    """Whether a file with this path exists to hold secrets. Code and templates do not."""
    path, name = _normalise(path)
    if _TEMPLATE.search(name):
        return False
    if _SHELL_ENVIRONMENT.fullmatch(name):
        return True
    if _SOURCE.search(name) or _NOT_DATA.search(name):
        return False
    return _is_known_format(path, name) or bool(_CALLED_SECRETS.search(path) and not _CODE_PATH.search(path))


def is_source(path: str) -> bool:
    """Whether a file is in a programming language, where a value needs quotation marks."""
    return bool(_SOURCE.search(path.lower()))


def is_code(path: str) -> bool:
    """Whether a file is source code, a script, a build file or a page, and so not only data."""
    path, name = _normalise(path)
    return bool(_SOURCE.search(name) or _NOT_DATA.search(name) or _CODE_PATH.search(path))


def is_template(path: str) -> bool:
    """Whether a file is named as an example to copy, such as `.env.example`."""
    return bool(_TEMPLATE.search(_normalise(path)[1]))


def find_values(path: str, text: str) -> Iterator[Secret]:
    """Every value in a file, or in a part of a file, that holds secrets."""
    path, name = _normalise(path)
    is_shell = bool(_SHELL_ENVIRONMENT.fullmatch(name))
    if not is_shell and not _is_known_format(path, name) and _CODE_TEXT.search(text):
        return
    if _NETRC.fullmatch(name):
        spans = [
            word.span()
            for word in re.finditer(r"(?:\[masked secret\]|\S)+", text)
            if word[0] not in _NETRC_WORDS
        ]
    elif name.endswith((".json", ".tfstate")):
        spans = [token.span(token.lastindex or 0) for token in _JSON_TOKEN.finditer(text) if not token[2]]
    elif is_shell:
        spans = [span for at, line in split_lines(text) for span in _values_in_shell(line, at)]
    elif _WITHOUT_NAMES.fullmatch(name):
        spans = [span for at, line in split_lines(text) for span in _value_in(line, at, named=False)]
    else:
        lines = ((at, line) for at, line in split_lines(text) if not _COMMAND.match(line))
        values = (span for at, line in lines for span in _value_in(line, at, named=True))
        spans = [span for start, end in values for span in _without_commands(text[start:end], start)]
    yield from (
        [(start, end)] for start, end in spans if start < end and not ANY_MARKER.fullmatch(text, start, end)
    )


def find_settings(path: str, text: str) -> Iterator[Secret]:
    """The values of passwords and tokens in a configuration file, where even a plain word is a value."""
    if not _CONFIGURATION.search(_normalise(path)[1]) or is_source(path):
        return
    for setting in _SETTING.finditer(text):
        name, value = setting["name"], setting["value"]
        strength = strength_of(name)
        if strength < Strength.TOKEN or is_harmless(value) or _SETTING_WORD.fullmatch(value):
            continue
        is_comment = setting[0].lstrip().startswith(("#", ";")) and not re.search("[=:]", setting[0])
        if is_comment or is_label(value, name) or value.endswith((":", ",")):
            continue
        if strength == Strength.PASSWORD or (
            len(value) >= 8 and not re.fullmatch(r"[a-z]+(?:[-_.][a-z]+)+", value)
        ):
            yield [setting.span("value")]


def find_kubernetes_values(text: str) -> Iterator[Secret]:
    """Every value under `data` or `stringData` in the Kubernetes Secrets that the text holds.

    A hunk may not show its `kind`, so a YAML field that holds base64 of readable text counts wherever it is.
    """
    for field in _BASE64_FIELD.finditer(text):
        if _is_encoded_text(field[1]):
            yield [field.span(1)]
    if "Secret" not in text and "stringData" not in text and "data:" not in text:
        return
    offset = 0
    for document in text.split("\n---"):
        is_secret = bool(_KUBERNETES_SECRET.search(document)) or _is_data_without_kind(document)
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


def _is_data_without_kind(document: str) -> bool:
    """Whether a part of a YAML document shows no `kind`, and has base64 under `data` as a Secret does."""
    _, heading, fields = f"\n{document}".partition("\ndata:")
    if not heading or re.search("(?m)^kind:", document):
        return False
    values = _BASE64_FIELD.findall(fields)
    return any(value.endswith("=") or _is_encoded_text(value) or looks_random(value) for value in values)


def _is_encoded_text(value: str) -> bool:
    try:
        decoded = base64.b64decode(value).decode("ascii")
    except ValueError:
        return False
    return decoded.rstrip("\n").isprintable() and not re.fullmatch(r"[A-Z]?[a-z]+", value)


def _normalise(path: str) -> tuple[str, str]:
    """The path and the name of the file that this one is, or is a copy of, in small letters."""
    folder, slash, name = path.replace("\\", "/").lower().rpartition("/")
    name = _COPY.sub("", name)
    return folder + slash + name, name


def _is_known_format(path: str, name: str) -> bool:
    shapes = (_WITHOUT_NAMES, _NETRC, _WITH_NAMES)
    return any(shape.fullmatch(name) for shape in shapes) or bool(_IN_FOLDER.search(path))


def _values_in_shell(line: str, offset: int) -> Iterator[Span]:
    """What a line of shell assigns. A line that is neither an assignment nor a command is a value too."""
    unmarked = ANY_MARKER.sub(lambda marker: "$" + "X" * (len(marker[0]) - 1), line)
    assignments = list(_SHELL_ASSIGNMENT.finditer(unmarked))
    if line.lstrip().startswith("# ") or not (assignments or _SHELL_COMMAND.match(line)):
        yield from _value_in(line, offset, named=True)
        return
    for assignment in assignments:
        value = assignment[1].strip("\"'")
        if not _REFERENCE.fullmatch(value):
            yield from _without_commands(value, offset + assignment.start(1) + assignment[1].find(value))


def _without_commands(value: str, offset: int) -> Iterator[Span]:
    """The parts of a value that a shell would not run."""
    start = 0
    for command in _COMMAND_IN_VALUE.finditer(value):
        yield offset + start, offset + command.start()
        start = command.end()
    yield offset + start, offset + len(value)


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
