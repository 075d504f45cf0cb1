"""Azure, Bedrock and Vertex, with made-up credentials. No library may look for a cloud's metadata server."""

import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from support.api_seats import KEY, ask
from support.model_server import Handler, ModelServer, Reply
from support.networks import LOGIN, MODELS, PrivateCa, Proxy

from demur.errors import DemurError
from demur.seats.kinds import build_seat
from demur.seats.seat import SeatSettings

BEDROCK = "bedrock:us.anthropic.claude-sonnet-5-5"
CLOUDS = {
    "azure:gpt-6.1-sol": ("/openai/v1/chat/completions", "openai"),
    BEDROCK: ("/model/us.anthropic.claude-sonnet-5-5/converse-stream", "anthropic"),
    "vertex:gemini-3.8-flash": (
        "/projects/shop/locations/global/publishers/google/models/gemini-3.8-flash:streamGenerateContent",
        "google",
    ),
    "vertex:claude-sonnet-5-5": (
        "/v1/projects/shop/locations/global/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict",
        "anthropic",
    ),
}


@pytest.fixture(autouse=True)
def no_real_cloud(home, monkeypatch):
    pytest.importorskip("boto3")
    variables = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REGION": "us-east-1",
        "NO_GCE_CHECK": "true",
        "GOOGLE_APPLICATION_CREDENTIALS": str(home / "google.json"),
        "GOOGLE_CLOUD_PROJECT": "shop",
        "AZURE_TOKEN_CREDENTIALS": "AzureCliCredential",
        "SEAT_KEY": KEY,
        "TEAM": "payments",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("demur.seats.retries.FIRST_PAUSE", 0)


@pytest.mark.parametrize("model", CLOUDS)
def test_a_cloud_seat_waits_out_an_overload_and_answers_at_a_known_price(model):
    replies = iter([Reply("Too many requests", 429), Reply("{}", input_tokens=1000, output_tokens=100)])
    settings = {"api_key_env": "SEAT_KEY", "headers": {"x-team": "TEAM"}, "effort": "low"}
    with ModelServer(lambda _: next(replies)) as server:
        answer = ask(model, server.url, **settings)
    call, (path, lab) = server.requests[1], CLOUDS[model]
    assert (answer.text, answer.input_tokens, answer.cost > 0) == ("{}", 1000, True)
    assert (call.path.endswith(path), call.stream, call.cap) == (True, True, 32_000)
    assert (call.system, "verdict" in call.schema["properties"]) == ("Be exact.", True)
    assert (repr(call.headers).count(KEY), call.headers["x-team"]) == (1, "payments")
    assert '"low"' in json.dumps(call.body).lower()
    assert build_seat("a", SeatSettings(model=model, base_url=server.url, **settings)).lab == lab


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply("Input is too long for requested model.", 400), "too_large"),
        (Reply("The provided model identifier is invalid.", 400), "bad_model"),
        (Reply(f"no access for {KEY}", 403), "not_logged_in"),
        (Reply("{}", cut=True), "unreachable"),
    ],
)
def test_bedrocks_errors_have_their_cause(reply, cause):
    with ModelServer(lambda _: reply) as server:
        error = ask(BEDROCK, server.url, api_key_env="SEAT_KEY")
    assert (error.cause, KEY in str(error)) == (cause, False)


def test_bedrock_signs_with_the_login_that_its_advice_creates(home):
    with ModelServer(lambda _: "{}") as server:
        assert "aws configure" in str(ask(BEDROCK, server.url))
        (home / ".aws").mkdir()
        (home / ".aws/credentials").write_text(
            "[default]\naws_access_key_id=MADEUP\naws_secret_access_key=x\n"
        )
        assert ask(BEDROCK, server.url).text == "{}"
    [call] = server.requests
    assert call.headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=MADEUP/")


def test_azure_uses_the_login_of_its_cli(home, monkeypatch):
    monkeypatch.setenv("PATH", f"{home}{os.pathsep}{os.environ['PATH']}")
    with ModelServer(lambda _: "{}") as server:
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url + "/")
        assert "az login" in str(ask("azure:mine", None))
        token = json.dumps({"accessToken": "made-up", "expires_on": 4_000_000_000})
        (home / "az").write_text(f"#!/bin/sh\necho '{token}'\n")
        (home / "az").chmod(0o755)
        assert ask("azure:mine", None).text == "{}"
    [call] = server.requests
    assert (call.headers["authorization"], call.body["max_completion_tokens"]) == ("Bearer made-up", 32_000)


class TokenHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"access_token": "made-up", "expires_in": 3600}')


def save_google_login(home, token_uri):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )
    account = {"type": "service_account", "client_email": "a@shop.invalid", "private_key": key.decode()}
    (home / "google.json").write_text(json.dumps(account | {"token_uri": token_uri}))


def test_vertex_uses_application_default_credentials(home):
    with ModelServer(lambda _: "{}") as server, HTTPServer(("127.0.0.1", 0), TokenHandler) as tokens:
        assert "gcloud auth application-default login" in str(ask("vertex:m", server.url))
        save_google_login(home, f"http://127.0.0.1:{tokens.server_port}/token")
        threading.Thread(target=tokens.handle_request, daemon=True).start()
        assert ask("vertex:m", server.url, times=2).text == "{}"
    assert [call.headers["authorization"] for call in server.requests] == ["Bearer made-up"] * 2


@pytest.mark.parametrize(
    ("model", "variable"),
    [("azure:m", "AZURE_OPENAI_ENDPOINT"), (BEDROCK, "AWS_REGION"), ("vertex:m", "GOOGLE_CLOUD_PROJECT")],
)
def test_a_missing_address_names_its_variable(model, variable, monkeypatch):
    monkeypatch.delenv(variable, raising=False)
    with ModelServer(lambda _: "{}") as server, pytest.raises(DemurError, match=f"export {variable}="):
        ask(model, None if model == "azure:m" else server.url, api_key_env="SEAT_KEY")


ASSUMED_ROLE = (
    "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>"
    "<AccessKeyId>made-up</AccessKeyId><SecretAccessKey>x</SecretAccessKey><SessionToken>y</SessionToken>"
    "<Expiration>2099-01-01T00:00:00Z</Expiration>"
    "</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
)


class CloudHandler(Handler):
    """A model server that also answers, under the name `LOGIN`, as the login service of each cloud."""

    def do_POST(self):
        if self.headers["host"] != LOGIN:
            return super().do_POST()
        self.rfile.read(int(self.headers["content-length"]))
        token = json.dumps({"access_token": "made-up", "expires_in": 3600})
        return self.send(Reply(), "application/json", (ASSUMED_ROLE if self.path == "/" else token).encode())

    def do_GET(self):
        tenant = f"https://{LOGIN}/shop"
        found = {
            "issuer": f"{tenant}/v2.0",
            "authorization_endpoint": tenant,
            "token_endpoint": f"{tenant}/token",
        }
        self.send(Reply(), "application/json", json.dumps(found).encode())


@contextmanager
def company_network(home, monkeypatch, scheme):
    """Each cloud's login and model are reached only through a proxy, and have a private CA's certificate."""
    (home / "identity").write_text("made-up")
    save_google_login(home, f"https://{LOGIN}/token")
    ca = PrivateCa(home)
    with ca.secure(ModelServer(lambda _: "{}")) as server:
        server.RequestHandlerClass = CloudHandler
        proxy = Proxy(server, socks=scheme == "socks")
        with ca.secure(proxy) if scheme == "https" else proxy:
            variables = {
                "ALL_PROXY": proxy.url,
                "AWS_ROLE_ARN": "arn:aws:iam::000000000000:role/review",
                "AWS_WEB_IDENTITY_TOKEN_FILE": str(home / "identity"),
                "AWS_ENDPOINT_URL_STS": f"https://{LOGIN}",
                "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
                "AZURE_AUTHORITY_HOST": f"https://{LOGIN}",
                "AZURE_TENANT_ID": "adfs",
                "AZURE_CLIENT_ID": "made-up",
                "AZURE_CLIENT_SECRET": "made-up",
            }
            for name, value in variables.items():
                monkeypatch.setenv(name, value)
            yield ca, proxy, server


@pytest.mark.integration
@pytest.mark.parametrize("model", ["azure:m", BEDROCK, "vertex:m"])
@pytest.mark.parametrize(
    ("scheme", "variable"),
    [("socks", "REQUESTS_CA_BUNDLE"), ("http", "SSL_CERT_FILE"), ("https", "NODE_EXTRA_CA_CERTS")],
)
def test_the_proxy_and_the_ca_reach_the_login_and_the_model(model, scheme, variable, home, monkeypatch):
    with company_network(home, monkeypatch, scheme) as (ca, proxy, server):
        monkeypatch.setenv(variable, str(ca.file))
        assert ask(model, f"https://{MODELS}").text == "{}"
    assert (set(proxy.hosts), "made-up" in server.requests[0].headers["authorization"]) == (
        {LOGIN, MODELS},
        True,
    )


@pytest.mark.integration
@pytest.mark.parametrize("model", ["azure:m", BEDROCK, "vertex:m"])
def test_a_login_that_fails_on_an_unknown_ca_says_so(model, home, monkeypatch):
    with company_network(home, monkeypatch, "http") as (_, _, server):
        error = ask(model, f"https://{MODELS}")
    assert (error.cause, LOGIN in str(error), "SSL_CERT_FILE" in str(error)) == ("unreachable", True, True)
    assert server.requests == []


def test_bedrock_also_trusts_the_ca_in_its_own_variable(home, monkeypatch):
    with company_network(home, monkeypatch, "http") as (ca, _, _):
        monkeypatch.setenv("AWS_CA_BUNDLE", str(home / "missing.pem"))
        with pytest.raises(DemurError, match=r"AWS_CA_BUNDLE.*missing\.pem"):
            ask(BEDROCK, f"https://{MODELS}")
        monkeypatch.setenv("AWS_CA_BUNDLE", str(ca.file))
        assert ask(BEDROCK, f"https://{MODELS}").text == "{}"
