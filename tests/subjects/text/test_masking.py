import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.subjects.text.diff import parse_diff
from demur.subjects.text.masking.api import mask, mask_diff, mask_file
from demur.subjects.text.masking.files import holds_secrets
from demur.subjects.text.masking.keys import _VENDOR_KEYS, mask_keys
from demur.subjects.text.masking.markers import MARKER
from demur.subjects.text.queries import Quote
from demur.subjects.text.quotes import Locator
from demur.subjects.text.subject import Subject

RANDOM = "q7Zr" + "4Kp9xW2m" * 4
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
PEM = [BEGIN, RANDOM + "/+" + RANDOM, "+" + RANDOM, "Zm9v==", END]
PREFIXES = [
    "sk-",
    "sk-ant-api03-",
    "sk-proj-",
    "AIza",
    "ghp_",
    "xoxb-1",
    "sk_live_",
    "hf_",
    "npm_",
    "pypi-AgE",
]
WEAK, STRONG = "open" + "sesame", "Tr0ub4" + "dor!x"
AROUND_ANY_PASSWORD = [
    "DB_PASS=%s",
    'ENV["DB_PASS"] ||= "%s"',
    'password: str = Field(default="%s")',
    "<password>%s</password>",
    '<add key="DbPassword" value="%s"/>',
    'ds.setPassword("%s");',
    "CREATE USER app WITH PASSWORD '%s';",
    "CREATE USER app IDENTIFIED BY '%s';",
    'os.environ.get("DB_PASSWORD", "%s")',
    "process.env.DB_PASSWORD || '%s'",
    "${DB_PASSWORD:-%s}",
    "ENV DB_PASSWORD %s",
    "deploy --password %s --force",
    "mysql -u root -p%s app",
    "curl -u admin:%s https://example.com",
    "Server=db;Pwd=%s;Pooling=true",
    "app:%s@tcp(db:3306)/app",
    "spring.datasource.password=%s",
    "machine example.com login me password %s",
    'password = SecretStr("%s")',
    '#define WIFI_PASSWORD "%s"',
]
AROUND_A_STRONG_PASSWORD = [
    'smtp.login("me", "%s")',
    "the password is %s",
    "%s is the password",
    "| password | %s |",
    'join("home", "%s")',
    "password = %s",
]
AROUND_A_KEY = ["SECRET_KEY_BASE=%s", "tls.key: %s", "X-Api-Key: %s", 'Client("%s")', "/v1?key=%s&page=2"]
SECRETS = [
    *(("call(%s)", prefix + RANDOM) for prefix in PREFIXES),
    ("-%s", "AKIA" + "Q7ZR4KP9" * 2),
    ("%s", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
    ("postgres://app:%s@db/x", "s3c@" + "ret"),
    ("Authorization: Bearer %s", RANDOM),
    ('password = "%s"', "hunter" + "2"),
    ("conf['db_password'] = '%s'", "open" + "sesame"),
    ('{"apiKey": "%s"}', RANDOM),
    ('SECRET_KEY: str = "%s"', "dj-insecure-(4@" + "x!b#2$"),
    ('token := "%s"', RANDOM),
    ("+DB_PASSWORD=%s", "open" + "sesame"),
    ("  password: %s", "hunter" + "22"),
    ("aws_secret_access_key = %s", RANDOM + "/a+b"),
    *((around, WEAK) for around in AROUND_ANY_PASSWORD),
    *((around, STRONG) for around in AROUND_A_STRONG_PASSWORD),
    *((around, RANDOM) for around in AROUND_A_KEY),
    ("DB_PASS=%s", "x(7Q]&a," + "Z;9#k{"),
    ("RDS_PASSWORD='%s'", "summer" + "-pass"),
    ("define('AUTH_SALT', '%s');", "k@7Q(Zr{4 K}p9;xW" + "2|m<Lb>Tc]^e_Vh-Ng~Yd"),
    ("passphrase: %s", "correct horse " + "battery staple"),
]
CODE = [
    'password: "required|min:8"',
    'password: "nullable|min:0"',
    "password: string;",
    'password = password.encode("utf-8")',
    'password = config.getString("db.pass")',
    "private_key: Ed25519PrivateKey",
    "password = hashed_password",
    "token = tokens[0]",
    "password = md5(&input)",
    'password_field = "user_password"',
    'autocomplete="new-password" type="password"',
    'raise ValueError("password: too short")',
    'password_file = "/run/secrets/db"',
    "password: ${{ secrets.DB_PASSWORD }}",
    'fields = ["password", "email"]',
    "max_tokens = 100000",
    "pass `result_type=` explicitly",
    f'"integrity": "sha512-{RANDOM}=="',
    "golang.org/x/oauth2 v0.0.0-20190226205417-e64efc72b421/go.mod",
    'password = request.form["password"]',
    "token = next_token()",
    "connect(password=password, token=self.token2)",
    "secret = base64Secret",
    "password: Optional[str] = None",
    'if token == "identifier1":',
    'token = "identifier"',
    'key = "user_profile_v2"',
    'API_KEY = "OPENAI_API_KEY"',
    'password = "${DB_PASSWORD}"',
    '"password": "Enter your password"',
    "PASSWORD=$SECRET_VALUE",
    "postgres://app:${PASSWORD}@db:5432/x",
    "https://example.com:8080/a@b",
    "Bearer authentication-scheme",
    f"example.com/token v1.0.0 h1:{RANDOM}=",
    "task-" + "rebuildtheindex" * 2,
    f'if text.startswith("{BEGIN}"):\n    return parse(text)',
]


@pytest.mark.parametrize(("around", "secret"), SECRETS, ids=range(len(SECRETS)))
def test_a_secret_is_masked_and_nothing_around_it(around, secret):
    assert mask(around % secret) == (around % MARKER, 1)
    reply, count = mask(json.dumps({"quote": "a\n" + around % secret}))
    assert (json.loads(reply), count) == ({"quote": "a\n" + around % MARKER}, 1)


@pytest.mark.parametrize("shape", _VENDOR_KEYS.values(), ids=range(len(_VENDOR_KEYS)))
@settings(max_examples=20)
@given(data=st.data())
def test_a_vendors_key_is_masked_however_it_opens(shape, data):
    key = data.draw(st.from_regex(re.compile(shape.replace("}+", "}"), re.ASCII), fullmatch=True))
    assert mask_keys(f"use {key} here") == f"use {MARKER} here"


@pytest.mark.parametrize("code", CODE, ids=range(len(CODE)))
def test_ordinary_code_is_left_alone(code):
    assert mask(code) == (code, 0)


@pytest.mark.parametrize("marker", "+- ")
def test_a_private_key_in_a_diff_keeps_its_lines_and_markers(marker):
    text, count = mask("".join(f"{marker}{line}\n" for line in [*PEM, "after"]))
    assert count == 1
    assert [line[0] for line in text.splitlines()] == [marker] * 6
    assert RANDOM not in text
    assert text.endswith(f"{MARKER}\n{marker}{END}\n{marker}after\n")


def test_the_end_of_a_private_key_is_masked_when_a_hunk_starts_inside_it():
    body = (RANDOM * 2)[:64]
    text, count = mask(f"@@ -9,3 +9,4 @@ {body}\n {body}\n Zm9v==\n {END}\n+next\n")
    assert (text, count) == (f"@@ -9,3 +9,4 @@ {MARKER}\n {MARKER}\n {MARKER}\n {END}\n+next\n", 1)


def test_known_values_are_masked_anywhere_unless_too_short_to_be_secret():
    known = ['pl"ain words', "short", ""]
    assert mask('xpl"ain wordsx short', known) == (f"x{MARKER}x short", 1)
    assert json.loads(mask(json.dumps(known), known)[0]) == [MARKER, "short", ""]


FRAGMENTS = [
    *(a % s for a, s in SECRETS),
    *CODE,
    "\n".join(PEM),
    *PEM,
    "password=",
    '"',
    "'",
    "\\",
    "token: ",
]


@given(st.lists(st.lists(st.sampled_from(FRAGMENTS)), max_size=3), st.sampled_from([" ", "\n"]))
def test_masking_keeps_lines_and_json_and_is_done_after_one_pass(groups, separator):
    texts = [separator.join(group) for group in groups]
    for text in texts:
        masked, _ = mask(text)
        assert masked.count("\n") == text.count("\n")
        assert mask(masked) == (masked, 0)
    assert len(json.loads(mask(json.dumps(texts, separators=(",", ":")))[0])) == len(texts)


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("password: |\n  %s\nuser: me\n", WEAK),
        ("password:\n  %s\nuser: me\n", STRONG),
        ("- name: DB_PASSWORD\n  value: %s\n", WEAK),
        ('variable "db_password" {\n  type = string\n  default = "%s"\n}\n', WEAK),
        ("data:\n  anything: %s\nkind: Secret\n---\nkind: ConfigMap\ndata:\n  mode: fast\n", WEAK),
    ],
)
def test_a_value_below_its_name_is_masked_in_a_file_and_in_a_diff(around, secret):
    assert mask(around % secret) == (around % MARKER, 1)
    assert mask_diff(added(around % secret)) == (added(around % MARKER), 1)


def added(text, path="app.yaml"):
    lines = text.splitlines(keepends=True)
    return f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n" + "".join(
        f"+{line}" for line in lines
    )


@pytest.mark.parametrize(
    ("path", "around"),
    [
        ("web/.env.local", 'A=%s\nexport B="%s"\n# C=%s\n# %s\nEMPTY=\nD=${A}\n%s\n'),
        (".netrc", "machine %s login %s\n  password %s\n"),
        (".pgpass", "%s\n"),
        (".npmrc", "//example.com/:_authToken=%s\n"),
        (".aws/credentials", "[default]\nregion = %s\n"),
        ("credentials.json", '{"a": "%s", "b": ["%s"]}'),
        ("prod.tfvars", 'db = {\n  name = "%s"\n}\n'),
        ("id_rsa", "%s\n"),
    ],
)
@pytest.mark.parametrize("value", ["c", "plain"])
def test_a_file_of_secrets_shows_names_and_no_value(path, around, value):
    text, masked = around.replace("%s", value), around.replace("%s", MARKER)
    assert mask_file(path, text) == (masked, around.count("%s"))
    assert mask_file(path, masked) == (masked, 0)
    assert mask_diff(added(text, path))[0] == added(masked, path)


@pytest.mark.parametrize("path", [".env.example", "secrets.py", "env.ts", "id_rsa.pub", "docs/secrets.md"])
def test_templates_and_source_files_are_not_files_of_secrets(path):
    assert not holds_secrets(path)
    assert mask_file(path, f"PORT=80\nDB_PASS={WEAK}\n")[0] == f"PORT=80\nDB_PASS={MARKER}\n"


def changed(old, new):
    return (
        "diff --git a/.env b/notes\nrename from .env\nrename to notes\nindex 12ab34c..56de78f 100644\n"
        f"--- a/.env\n+++ b/notes\n@@ -3,2 +3,2 @@ A={old}\n-B={old}\n+B={new}\n C={new}\n"
    )


def test_a_changed_secret_shows_as_changed_and_nothing_depends_on_its_value():
    diff = mask_diff(changed("one", "two"))[0]
    assert diff.endswith(f"@@ A={MARKER}[#1]\n-B={MARKER}[#1]\n+B={MARKER}[#2]\n C={MARKER}[#2]\n")
    assert diff == mask_diff(changed("six", "three").replace("56de78f", "0a1b2c3"))[0]
    assert [line.new for line in parse_diff(diff)[0].hunks[0].lines] == [3, 3, 4]
    assert mask_diff(diff) == (diff, 0)
    place = Locator(Subject(kind="diff", title="", diff=diff)).locate(Quote(text=f"B={MARKER}[#2]"))
    assert (place.line, place.side) == (3, "new")
