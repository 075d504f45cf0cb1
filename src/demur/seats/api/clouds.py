"""The logins of Azure, AWS and Google Cloud. Each cloud's own library finds the credentials.

The libraries are extras, so each is imported where it is used. These functions may block on the network.
"""

import logging
import os
from collections.abc import Callable
from typing import Any

from demur.errors import DemurError
from demur.seats.api.cloud_http import LoginSession, route_botocore
from demur.seats.api.providers import CLOUDS, Endpoint
from demur.seats.seat import SeatError
from demur.system.network import transport_settings


def check_login(endpoint: Endpoint) -> None:
    """Raise `SeatError` if the seat has neither a key nor a login."""
    if endpoint.provider == "bedrock":
        build_bedrock_client(endpoint, 10).close()
    elif endpoint.provider == "vertex":
        GoogleLogin(endpoint).token()
    elif not endpoint.key:
        azure_token_source(endpoint)()


def _not_logged_in(provider: str, error: Exception | None = None) -> SeatError:
    kind = f" ({type(error).__name__})" if error else ""
    return SeatError("not_logged_in", f"no working login for {provider} was found{kind}. {CLOUDS[provider]}")


def azure_token_source(endpoint: Endpoint) -> Callable[[], str]:
    from azure.core.exceptions import AzureError
    from azure.core.pipeline.transport import RequestsTransport
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    # It would print a paragraph on every kind of login that it tried.
    logging.getLogger("azure").addHandler(logging.NullHandler())
    login = LoginSession(endpoint)
    credential = DefaultAzureCredential(
        transport=RequestsTransport(session=login.session, session_owner=False)
    )
    get_token = get_bearer_token_provider(credential, "https://cognitiveservices.azure.com/.default")

    def token() -> str:
        try:
            return get_token()
        except AzureError as error:
            raise login.failure or _not_logged_in("azure", error) from None

    return token


class GoogleLogin:
    """Application Default Credentials, or the access token that the seat was given as its key."""

    def __init__(self, endpoint: Endpoint) -> None:
        import google.auth
        from google.auth.exceptions import GoogleAuthError
        from google.auth.transport.requests import Request

        self._key, self._login = endpoint.key, LoginSession(endpoint)
        project = os.environ.get("GOOGLE_CLOUD_PROJECT")
        if not self._key:
            try:
                self._credentials, own = google.auth.default(
                    ["https://www.googleapis.com/auth/cloud-platform"], Request(self._login.session)
                )
            except GoogleAuthError as error:
                raise self._login.failure or _not_logged_in("vertex", error) from None
            project = project or own
        if not project:
            raise DemurError("vertex needs a project. Run: export GOOGLE_CLOUD_PROJECT=YOUR_PROJECT")
        self.project: str = project

    def token(self) -> str:
        from google.auth.exceptions import GoogleAuthError
        from google.auth.transport.requests import Request

        if self._key:
            return self._key
        if not self._credentials.valid:
            try:
                self._credentials.refresh(Request(self._login.session))  # type: ignore[no-untyped-call]
            except GoogleAuthError as error:
                raise self._login.failure or _not_logged_in("vertex", error) from None
        return str(self._credentials.token)


def build_bedrock_client(endpoint: Endpoint, timeout: float) -> Any:
    """A boto3 client that makes one attempt for each request."""
    import boto3
    import botocore.session
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    # A bad variable is reported now, and not as a failed call.
    transport_settings(endpoint.url)
    headers = dict(endpoint.headers)
    if endpoint.key:
        headers = {"Authorization": f"Bearer {endpoint.key}"} | headers
    config = Config(
        signature_version=UNSIGNED if endpoint.key else "v4",
        retries={"total_max_attempts": 1},
    )
    try:
        core = botocore.session.get_session()
        route_botocore(core, endpoint, timeout)
        session = boto3.Session(botocore_session=core, region_name=endpoint.region)
        if not (endpoint.key or ((found := session.get_credentials()) and found.get_frozen_credentials())):
            raise _not_logged_in("bedrock")
        client = session.client("bedrock-runtime", endpoint_url=endpoint.url, config=config)
    except (BotoCoreError, ClientError) as error:
        raise _not_logged_in("bedrock", error) from None
    client.meta.events.register("before-call", lambda params, **_: params["headers"].update(headers))
    return client
