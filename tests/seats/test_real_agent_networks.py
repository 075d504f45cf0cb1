"""The real agent CLIs in a company's network, and Claude Code on Bedrock and Vertex. All is on loopback."""

import base64
import json
import os
import shutil

import pytest
from support.agents import ask
from support.model_server import Handler, ModelServer, Reply, aws_event, encode, read_call
from support.networks import LOGIN, MODELS, PrivateCa, Proxy
from support.vendors import mock_environment, use_vendor

from demur.seats.seat import SeatError

pytestmark = pytest.mark.integration

BWRAP = shutil.which("bwrap")
VERDICT = {"verdict": "pass"}
SLOW = pytest.mark.skipif(
    not os.environ.get("DEMUR_TEST_OTHER_AGENTS"),
    reason="Gemini CLI and OpenCode are slow to start. Set DEMUR_TEST_OTHER_AGENTS=1 to run them.",
)


def approve(call):
    return Reply(tool="StructuredOutput", arguments=VERDICT) if call.api == "anthropic" else Reply(VERDICT)


class BedrockHandler(Handler):
    """Also answers as the Bedrock API that Claude Code uses."""

    def do_POST(self):
        if not self.path.endswith("/invoke-with-response-stream"):
            return super().do_POST()
        body = json.loads(self.rfile.read(int(self.headers["content-length"]))) | {"stream": True}
        call = read_call("anthropic", self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.requests.append(call)
        lines = encode(call, approve(call), 1)[1].splitlines()
        events = (base64.b64encode(line[6:]).decode() for line in lines if line.startswith(b"data: "))
        data = b"".join(aws_event("chunk", {"bytes": event}) for event in events)
        return self.send(Reply(), "application/vnd.amazon.eventstream", data)


@pytest.fixture
def server(home, monkeypatch):
    """A server with a private CA's certificate, behind a proxy that wants a login."""
    ca = PrivateCa(home)
    with ca.secure(ModelServer(approve)) as server, Proxy(server) as server.proxy:
        server.RequestHandlerClass = BedrockHandler
        variables = {
            "SSL_CERT_FILE": str(ca.file),
            "HTTPS_PROXY": server.proxy.url,
            "HTTP_PROXY": server.proxy.url,
            "npm_config_registry": server.url,
            # No library may look for a cloud's metadata server.
            "AWS_EC2_METADATA_DISABLED": "true",
            "METADATA_SERVER_DETECTION": "none",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.mark.parametrize(
    "model",
    ["claude", "codex", pytest.param("gemini:pro", marks=SLOW), pytest.param("opencode:mock/m", marks=SLOW)],
)
def test_the_proxy_and_the_ca_reach_an_agent(model, server, monkeypatch):
    use_vendor(model.partition(":")[0], f"https://{MODELS}", monkeypatch)
    assert json.loads(ask(model).text) == VERDICT
    assert MODELS in server.proxy.hosts


@SLOW
@pytest.mark.skipif(not BWRAP, reason="bubblewrap is not installed")
@pytest.mark.parametrize(
    "command", [["gemini", "--acp", "--model", "pro"], ["opencode", "acp"]], ids=" ".join
)
def test_the_proxy_and_the_ca_reach_an_acp_agent_in_its_sandbox(command, server, tmp_path, monkeypatch):
    name = command[0]
    use_vendor(name, f"https://{MODELS}", monkeypatch)
    (tmp_path / "bwrap-bin").mkdir()
    (tmp_path / "bwrap-bin/bwrap").symlink_to(BWRAP)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bwrap-bin'}{os.pathsep}{os.environ['PATH']}")
    if config := os.environ.get("OPENCODE_CONFIG_CONTENT"):
        monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", json.dumps(json.loads(config) | {"model": "mock/m"}))
    passed = {"pass_env": list(mock_environment(name, "")), "pass_files": ["~/.gemini"] * (name == "gemini")}
    assert json.loads(ask(None, command=command, acp=True, **passed).text) == VERDICT
    assert MODELS in server.proxy.hosts


@pytest.mark.parametrize(
    ("fault", "fix"),
    [("ca", "set SSL_CERT_FILE"), ("login", "login in HTTPS_PROXY"), ("socks", "an HTTP proxy")],
)
def test_a_failed_connection_names_its_fix(fault, fix, server, monkeypatch):
    use_vendor("claude", f"https://{MODELS}", monkeypatch)
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")
    proxy = server.proxy.url
    variable, value = {
        "ca": ("SSL_CERT_FILE", ""),
        "login": ("HTTPS_PROXY", proxy.replace("word", "wrong")),
        "socks": ("HTTPS_PROXY", proxy.replace("http", "socks5")),
    }[fault]
    monkeypatch.setenv(variable, value)
    with pytest.raises(SeatError, match=fix) as raised:
        ask("claude")
    assert (raised.value.cause, raised.value.billed, server.requests) == ("unreachable", False, [])


@pytest.mark.parametrize(
    ("login", "authorization"),
    [
        ({"AWS_BEARER_TOKEN_BEDROCK": "made-up"}, "Bearer made-up"),
        (
            {"AWS_ACCESS_KEY_ID": "MADEUP", "AWS_SECRET_ACCESS_KEY": "x"},
            "AWS4-HMAC-SHA256 Credential=MADEUP/",
        ),
    ],
    ids=["token", "keys"],
)
def test_claude_code_reaches_bedrock(login, authorization, server, monkeypatch):
    use_vendor("claude", f"https://{MODELS}", monkeypatch)
    urls = ("ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL")
    variables = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "us-east-1", **login}
    for name, value in (variables | dict.fromkeys(urls, f"https://{MODELS}")).items():
        monkeypatch.setenv(name, value)
    assert json.loads(ask("claude").text) == VERDICT
    call = server.requests[-1]
    assert (call.path.startswith("/model/"), call.headers["authorization"].startswith(authorization)) == (
        True,
        True,
    )


def use_vertex(monkeypatch, **more):
    use_vendor("claude", f"https://{MODELS}", monkeypatch)
    variables = {
        "CLAUDE_CODE_USE_VERTEX": "1",
        "CLOUD_ML_REGION": "global",
        "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
        "GOOGLE_CLOUD_PROJECT": "shop",
        "ANTHROPIC_VERTEX_BASE_URL": f"https://{MODELS}/v1",
    }
    for name, value in (variables | more).items():
        monkeypatch.setenv(name, value)


def test_claude_code_reaches_vertex_through_a_gateway(server, monkeypatch):
    use_vertex(monkeypatch, CLAUDE_CODE_SKIP_VERTEX_AUTH="1")
    assert json.loads(ask("claude").text) == VERDICT
    assert "/projects/shop/locations/global/publishers/anthropic/" in server.requests[-1].path


def test_claude_code_reads_the_google_login_and_its_refusal_is_explained(server, home, monkeypatch):
    """Claude Code accepts only Google's own token service, so no login can succeed on loopback."""
    (home / "identity").write_text("made-up")
    login = {
        "type": "external_account",
        "audience": "//iam.invalid/projects/1/locations/global/workloadIdentityPools/p/providers/p",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"https://{LOGIN}/token",
        "credential_source": {"file": str(home / "identity")},
    }
    (home / "google.json").write_text(json.dumps(login))
    use_vertex(monkeypatch, GOOGLE_APPLICATION_CREDENTIALS=str(home / "google.json"))
    with pytest.raises(SeatError, match=r"Renew your login.*token_url") as raised:
        ask("claude")
    assert (raised.value.cause, server.requests) == ("not_logged_in", [])
