"""Secrets that their shape gives away: credentials in URLs and commands, and private keys."""

import re
from collections.abc import Iterator

from demur.subjects.text.masking.keys import contains_any
from demur.subjects.text.masking.markers import Secret, Span
from demur.subjects.text.masking.values import is_harmless, looks_random

_ARGUMENT = r"""\\?["']?([^\s"'\\]{3,200}+)"""
_STRING = r"""\\?["'][^\s"'\\]{1,80}+\\?["']"""
_SECRET_STRING = r"""\\?["']([^\s"'\\]{4,200}+)\\?["']"""
_OPTIONS = r"(?:[^\n]{0,200}? )?"
_AFTER_USER = r"""[^\s/:@"'\\]{0,200}+:([^\s/"'\\]{3,200})@"""
_IN_POSITION = {
    ("://",): re.compile(rf"://(?:[\w.-]{{1,80}}+@(?=[\w.-]{{1,80}}+:[^\d]))?{_AFTER_USER}(?=[\w\[$%{{<(/])"),
    ("@tcp(", "@unix("): re.compile(r""":([^\s:"'\\]{3,200})@(?:tcp|unix)\("""),
    ("sqlplus", "jdbc:oracle"): re.compile(r"""(?:sqlplus |jdbc:oracle:\w+:)\w{1,60}/([^\s"'\\]{3,200})@"""),
    ("earer ", "Basic ", "oken "): re.compile(
        r"""(?:[Bb]earer|["':] ?(?:Basic|[Tt]oken)) (?=[\w.~+/-]{0,200}[\d=])([\w.~+/-]{12,}+=*)""", re.ASCII
    ),
    ("hooks", "hook/"): re.compile(
        r"(?:hooks\.slack\.com/\w+|/(?:api/webhooks|IncomingWebhook))/(?=\D{0,40}\d)([\w/-]{24,})"
    ),
    ("$2", "$1$", "$5$", "$6$", "$apr1$", "$argon2", "$y$"): re.compile(
        r"\$(?:2[aby]|[156y]|apr1|argon2id?)\$([\w$./=,+]{20,})"
    ),
    ("curl", "wget", "http "): re.compile(
        rf"""(?:curl|wget|http) {_OPTIONS}(?:-[uUa]|--user|--auth)[ =]?\\?["']?[^\s:"']{{1,80}}:{_ARGUMENT}"""
    ),
    ("mysql", "mariadb", "7z"): re.compile(
        rf"(?:mysql\w{{0,8}}|mariadb|7z)[\"',]{{0,2}} {_OPTIONS}[\"']?-p{_ARGUMENT}"
    ),
    ("sshpass", "login", "mongo", "mosquitto"): re.compile(
        rf"(?:sshpass|login|mongo\w{{0,7}}|mosquitto_\w{{3}}) {_OPTIONS}-[pP] (?![\d-]){_ARGUMENT}"
    ),
    ("redis-cli",): re.compile(rf"redis-cli {_OPTIONS}-a {_ARGUMENT}"),
    ("ldap",): re.compile(rf"ldap[a-z]{{3,8}} {_OPTIONS}-w {_ARGUMENT}"),
    ("sqlcmd", "zip ", "ipmitool"): re.compile(rf"(?:sqlcmd|zip|ipmitool) {_OPTIONS}-P {_ARGUMENT}"),
    ("htpasswd -",): re.compile(rf"htpasswd -\w{{0,4}}b\w{{0,4}} \S{{1,200}} \S{{1,80}} {_ARGUMENT}"),
    ("passw", "sudo -S"): re.compile(
        rf"""echo (?:-n )?(?:\\?["']?\w{{1,40}}:)?{_ARGUMENT}\\?["']? ?\|[^\n|]{{0,120}}(?:passw|sudo -S)"""
    ),
    ("IDENTIFIED", "identified"): re.compile(
        r"(?i)identified (?:with \w{1,40} )?(?:by|as) (?=\\?[\"']|\S{1,200};)" + _ARGUMENT
    ),
    (" -u", " -U"): re.compile(
        rf" (?:-[uU]|--user(?:name)?)[ =]\S{{1,80}} {_OPTIONS}-[pPw] (?![\d-])(?=\S{{6}}){_ARGUMENT}"
    ),
    ("auth",): re.compile(rf"auth ?[=:] ?[(\[]{_STRING}, ?{_SECRET_STRING}"),
    ("btoa", "ase64", "b64e", "auth", "Auth", "USERPWD", "cred", "Buffer.from"): re.compile(
        r"(?:btoa|[Bb]ase64[\w.]{0,40}+|b64encode|[Aa]uth|USERPWD|cred\w{0,8}+|Buffer\.from)"
        r"""["']?[ =:,(]{1,4}(?:\[\]byte\(|b)?\\?["'][\w.@-]{2,60}:([^\s"'\\:/]{6,200}+)\\?["']"""
    ),
    ("base64",): re.compile(rf"""echo (?:-n )?["']?(?:\w{{1,40}}:)?{_ARGUMENT}["']? ?\| ?base64(?! -)"""),
    (" -U", "--user"): re.compile(rf""" (?:-U ?|--user[ =])["']?[\w.\\/-]{{1,80}}%{_ARGUMENT}"""),
    ("openssl",): re.compile(rf"openssl {_OPTIONS}(?:-k |pass:){_ARGUMENT}"),
    ("_user ", "net user", "wpa_pass", "change_pass"): re.compile(
        rf"(?:ctl add_user|change_password|net user|wpa_passphrase) \S{{1,80}} (?!/){_ARGUMENT}"
    ),
    ("_passwd -",): re.compile(rf"_passwd (?:-c )?-b \S{{1,200}} \S{{1,80}} {_ARGUMENT}"),
    ("hashpw", "crypt", "assword", "PASSWORD(", "Hash::"): re.compile(
        r"(?:hashpw|password_hash|bcrypt(?:\.hash\w{0,4})?|\bcrypt|PASSWORD|[pP]assword_?[hH]ash|[hH]ash_?[pP]assword|make_password"
        r"|Hash::make|[pP]asswordEncoder(?:\(\))?\.encode)"
        rf"\(b?{_SECRET_STRING}"
    ),
    ("assword",): re.compile(
        r"""[Pp]assword[\]"'\\]{1,5}"""
        r"""(?:\){1,2}\.(?:send_?[kK]eys|type|fill)\(|(?<=#password["']), ?)""" + _SECRET_STRING
    ),
    ("assword:",): re.compile(
        r"""[Pp]assword: ?["']\s{1,40}(?:\{\s*)?send (?:-- )?["']([^\s"'\\]{4,200})\\r"""
    ),
    ("toCharArray",): re.compile(rf"{_SECRET_STRING}\.toCharArray\(\)[,)]"),
    ("SecureString", "SecretKeySpec", "hmac.new"): re.compile(
        rf"(?:ConvertTo-SecureString (?:-String )?|SecretKeySpec\(|hmac\.new\(b?){_SECRET_STRING}"
    ),
    ('type="password"',): re.compile(rf'type="password"[^>\n]{{0,200}}? value={_SECRET_STRING}'),
    ("assword:", "ecret:"): re.compile(
        r"\$\{[\w.-]{0,80}(?:[Pp]assword|[Ss]ecret):(?![-=?+])([^\s}]{4,200}+)\}"
    ),
    ("machine ",): re.compile(rf"machine \S{{1,200}}\s+login \S{{1,200}}\s+password {_ARGUMENT}"),
}
"""Places where a program or a format expects a secret without naming it, by a sign that each may be there."""
_STANDS_FOR_ONE = re.compile(r"(?i)pass(?:word|wd)?|pwd|token|the|its|an?")
_KEY_LINE = re.compile(r"(?m)^[ \t]*+([A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?)\r?$")

_PEM_BEGIN = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_PEM_END = re.compile(r"-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_PEM_TAIL = re.compile(r"(?:@@ .{5,60} @@|[-+])?[ \t]*([A-Za-z0-9+/=]+)")
_PEM_LINE = re.compile(
    r"""(?:\\{1,4}[nrt"]|\n[-+]?|[ \t\r"',+>#*]"""
    r"""|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\"]{0,100}){0,200}+"""
    r"""([A-Za-z0-9+/=]++)(?=[\s\\"'-]|\Z)"""
)


def find_shapes(text: str) -> Iterator[Secret]:
    yield from ([span] for span in _in_position(text))
    yield from _key_middles(text)
    if "PRIVATE KEY" in text:
        yield from (*_private_keys(text), *_key_tails(text))


def _in_position(text: str) -> Iterator[Span]:
    for signs, shape in _IN_POSITION.items():
        for match in shape.finditer(text) if contains_any(text, signs) else ():
            if not is_harmless(match[1]) and not _STANDS_FOR_ONE.fullmatch(match[1]):
                yield match.span(1)


def _key_middles(text: str) -> Iterator[Secret]:
    """Full lines of a key's body, for a hunk that shows neither its start nor its end."""
    if not re.search("-----(?:BEGIN|END) (?:CERTIFICATE|[A-Z ]{0,20}PUBLIC)", text):
        lines = [line for line in _KEY_LINE.finditer(text) if looks_random(line[1]) and not line[1].islower()]
        yield [line.span(1) for line in lines] if len(lines) > 1 else []


def _private_keys(text: str) -> Iterator[list[Span]]:
    """The lines of each key's body, as one secret. A `BEGIN` line alone is code that handles keys."""
    for begin in _PEM_BEGIN.finditer(text):
        body: list[Span] = []
        at = begin.end()
        while (line := _PEM_LINE.match(text, at)) and (body or len(line[1]) >= 20):
            if len(line[1]) < 20 and re.match(r" [^-]", text[line.end() : line.end() + 2]):
                break
            body.append(line.span(1))
            at = line.end()
        yield body


def _key_tails(text: str) -> Iterator[list[Span]]:
    """The lines above each `END` line, for a hunk that starts inside a key. The last may be short."""
    floor = 0
    for end in _PEM_END.finditer(text):
        body: list[Span] = []
        at = text.rfind("\n", floor, end.start())
        while at > floor:
            start = max(floor, text.rfind("\n", floor, at) + 1)
            line = _PEM_TAIL.fullmatch(text, start, at)
            if line is None or (body and len(line[1]) < 60):
                break
            body.append(line.span(1))
            at = start - 1
        floor = end.end()
        if body and body[-1][1] - body[-1][0] >= 60:
            yield body[::-1]
