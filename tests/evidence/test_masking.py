import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.evidence.masking import MARKER, mask, mask_keys
from demur.evidence.masking.shapes import _VENDOR_KEYS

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
]
CODE = [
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
    f"task-{RANDOM}",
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
