"""A mock of Microsoft's and Google's OAuth servers on 127.0.0.1, and a minimal browser for it."""

import hashlib
import hmac
import json
import secrets
import ssl
import threading
import time
import urllib.request
from base64 import urlsafe_b64encode
from dataclasses import replace
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
import trustme

from nbdesk.network.auth.oauth_clients import OAuthClient
from nbdesk.network.auth.providers import OAUTH_SERVICES
from tests.support.dovecot import TOKEN_KEY
from tests.support.relay import LOOPBACK

OAUTH_CLIENTS = {
    "microsoft": OAuthClient("public-client"),
    "google": OAuthClient("desktop-client", "desktop-secret"),
}


def _encode_base64url(data):
    return urlsafe_b64encode(data).rstrip(b"=").decode()


def fetch_page(url):
    """Request the loopback `url`, follow redirects, and return the text of the page."""
    assert urlsplit(url).hostname in (LOOPBACK, "localhost")
    with urllib.request.build_opener().open(url, timeout=30) as page:
        return page.read().decode()


class MockOAuthServer:
    """As Microsoft, it issues long single-use refresh tokens. As Google, it requires the client secret."""

    def __init__(self, authority):
        self.authenticated_user = None
        """The address of the user who signs in, if it differs from the login hint."""
        self.denies_consent = False
        self.expires_in = 3600
        """The access token lifetime in seconds that the token response reports."""
        self.token_lifetime_seconds = 3600
        """The lifetime encoded in the token, which Dovecot checks."""
        self.token_response_override = None
        """If set, a function that returns the (status, body) for every token request."""
        self.refresh_tokens, self.token_requests, self._codes = {}, [], {}
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(LOOPBACK).configure_cert(context)
        oauth_mock = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                path, _, query = self.path.partition("?")
                self.send_response(302)
                self.send_header(
                    "Location", oauth_mock._handle_authorization(path.split("/")[1], dict(parse_qsl(query)))
                )
                self.end_headers()

            def do_POST(self):
                form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
                oauth_mock.token_requests.append(form)
                status, body = (
                    oauth_mock.token_response_override()
                    if oauth_mock.token_response_override
                    else oauth_mock._handle_token_request(self.path.split("/")[1], form)
                )
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        self._server = ThreadingTCPServer((LOOPBACK, 0), Handler)
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"https://{LOOPBACK}:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def revoke_refresh_tokens(self):
        self.refresh_tokens.clear()

    def _handle_authorization(self, service, authorization_request):
        """Return the redirect URL for `authorization_request`."""
        assert (authorization_request["response_type"], authorization_request["code_challenge_method"]) == (
            "code",
            "S256",
        )
        assert (authorization_request["client_id"], authorization_request["scope"]) == (
            OAUTH_CLIENTS[service].id,
            OAUTH_SERVICES[service].scope,
        )
        if self.denies_consent:
            response = {"error": "access_denied", "error_description": "An administrator must consent."}
        else:
            response = {"code": secrets.token_urlsafe()}
            self._codes[response["code"]] = authorization_request
        query = urlencode(response | {"state": authorization_request["state"]})
        return f"{authorization_request['redirect_uri']}/?{query}"

    def _handle_token_request(self, service, form):
        """Return the (status, body) for the token request `form`."""
        if OAuthClient(form.get("client_id"), form.get("client_secret", "")) != OAUTH_CLIENTS[service]:
            return 401, {"error": "invalid_client", "error_description": "No such client."}
        rotates_token, is_code_exchange = service == "microsoft", form["grant_type"] == "authorization_code"
        if is_code_exchange:
            authorization_request = self._codes.pop(form["code"])
            assert authorization_request["code_challenge"] == _encode_base64url(
                hashlib.sha256(form["code_verifier"].encode()).digest()
            )
            assert authorization_request["redirect_uri"] == form["redirect_uri"]
            user = self.authenticated_user or authorization_request["login_hint"]
        elif not (user := self.refresh_tokens.get(token := form["refresh_token"])):
            return 400, {"error": "invalid_grant", "error_description": f"{token} has been revoked."}
        elif rotates_token:
            del self.refresh_tokens[token]
        response = {
            "token_type": "Bearer",
            "access_token": self._make_jwt(user),
            "expires_in": self.expires_in,
        }
        if is_code_exchange or rotates_token:
            response["refresh_token"] = secrets.token_urlsafe(1500 if rotates_token else 60)
            self.refresh_tokens[response["refresh_token"]] = user
        return 200, response

    def _make_jwt(self, user):
        current_time = int(time.time())
        claims = {
            "sub": user,
            "iat": current_time - 7200,
            "nbf": current_time - 7200,
            "exp": current_time + self.token_lifetime_seconds,
        }
        signing_input = ".".join(
            _encode_base64url(json.dumps(part).encode()) for part in ({"alg": "HS256", "typ": "JWT"}, claims)
        )
        return (
            f"{signing_input}.{_encode_base64url(hmac.digest(TOKEN_KEY, signing_input.encode(), 'sha256'))}"
        )


@pytest.fixture
def oauth_server(imap_user, tmp_path, monkeypatch):
    """Yield a `MockOAuthServer`, and point every OAuth service at it and at the test's Dovecot."""
    authority = trustme.CA()
    ca_bundle = tmp_path / "system-authorities.pem"
    ca_bundle.write_bytes(authority.cert_pem.bytes() + imap_user.account.ca_file.read_bytes())
    monkeypatch.setenv("SSL_CERT_FILE", str(ca_bundle))
    monkeypatch.setenv("no_proxy", "*")
    server = MockOAuthServer(authority)
    for key, service in OAUTH_SERVICES.items():
        local_service = replace(
            service,
            imap_host=LOOPBACK,
            imap_port=imap_user.account.port,
            authorize_url=f"{server.url}/{key}/authorize",
            token_url=f"{server.url}/{key}/token",
            console_url=f"{server.url}/{key}/console",
        )
        monkeypatch.setitem(OAUTH_SERVICES, key, local_service)
    yield server
    server.stop()
