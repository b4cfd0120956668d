"""One-click unsubscribe requests (RFC 8058). The URL comes from mail, so only public hosts are allowed."""

import socket
import ssl
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from nbdesk.core.cancellable_wait import CancelCheck, call_cancellably, interrupt_on_cancel, shut_down_socket
from nbdesk.core.errors import UserError
from nbdesk.mail.unsubscribe_headers import ONE_CLICK_POST_BODY
from nbdesk.network.tls import create_tls_context

_GLOBAL_UNICAST, _NAT64 = ip_network("2000::/3"), ip_network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")
"""Older Python releases classify most of this range as global."""


class NonPublicHostError(UserError):
    """The host resolves to a loopback, private or otherwise non-public address."""


def is_public_address(address_text: str) -> bool:
    """Return whether the IP address `address_text` is a global unicast address."""
    address = ip_address(address_text)
    if isinstance(address, IPv6Address):
        if address in _NAT64:  # NAT64 embeds an IPv4 address in the last four bytes.
            return is_public_address(str(IPv4Address(address.packed[-4:])))
        if address not in _GLOBAL_UNICAST or address.sixtofour:
            return False
    return address.is_global and not address.is_multicast and address not in _PROTOCOL_ASSIGNMENTS


def resolve_host(host: str) -> list[str]:
    """Return the IP addresses of `host`."""
    return [
        str(address_info[4][0]) for address_info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    ]


@dataclass(frozen=True)
class NetworkConfig:
    """The DNS resolver, address filter, CA file and timeout of a request. Tests substitute their own."""

    resolve: Callable[[str], Sequence[str]] = resolve_host
    is_address_allowed: Callable[[str], bool] = is_public_address
    ca_file: Path | None = None
    timeout_seconds: float = 15
    """For the whole request, from the DNS lookup to the response."""


def _connect_to_any(
    addresses: Sequence[str], port: int, timeout_seconds: float, check_cancelled: CancelCheck
) -> socket.socket:
    """Return a socket connected to the first of `addresses` that accepts.

    Each attempt gets a fraction of `timeout_seconds`, so that an unreachable address leaves time for others.
    """
    address, *remaining_addresses = addresses
    attempt_timeout = timeout_seconds / min(len(addresses), 3)
    try:
        return call_cancellably(
            lambda: socket.create_connection((address, port), attempt_timeout),
            check_cancelled,
            socket.socket.close,
        )
    except OSError:
        if not remaining_addresses:
            raise
    check_cancelled()
    return _connect_to_any(remaining_addresses, port, timeout_seconds, check_cancelled)


def _send_request(url: SplitResult, network: NetworkConfig, check_cancelled: CancelCheck) -> int:
    """POST to `url` and return the HTTP status. The body is never read; http.client limits the headers."""
    host, port = url.hostname or "", url.port or 443
    addresses = call_cancellably(lambda: network.resolve(host), check_cancelled)
    if not addresses or not all(map(network.is_address_allowed, addresses)):
        raise NonPublicHostError(f"{host} is not on the public internet, so nothing was sent.")
    # `wrap_socket` detaches the socket, so cancellation shuts down a duplicate.
    with (
        _connect_to_any(addresses[:8], port, network.timeout_seconds, check_cancelled) as tcp_socket,
        tcp_socket.dup() as duplicate_socket,
    ):
        tcp_socket.settimeout(None)
        with (
            interrupt_on_cancel(check_cancelled, lambda: shut_down_socket(duplicate_socket)),
            closing(HTTPConnection(host, port)) as connection,
        ):
            connection.sock = create_tls_context(network.ca_file).wrap_socket(
                tcp_socket, server_hostname=host
            )
            check_cancelled()
            target = f"{url.path or '/'}?{url.query}" if url.query else url.path or "/"
            content_type = "application/x-www-form-urlencoded"
            headers = {"Host": url.netloc, "User-Agent": "nbdesk", "Content-Type": content_type}
            connection.request("POST", target, ONE_CLICK_POST_BODY, headers)
            with connection.getresponse() as response:
                check_cancelled()  # Truncated headers parse as complete.
                return response.status


def post_unsubscribe_request(url_text: str, network: NetworkConfig, check_cancelled: CancelCheck) -> None:
    """Send the one-click request to `url_text`. Raise `UserError` unless the response status is 2xx."""
    url, deadline = urlsplit(url_text), time.monotonic() + network.timeout_seconds
    host = url.hostname
    if url.scheme != "https" or "@" in url.netloc:
        raise UserError("A request goes only to an HTTPS address without a user name.")

    def check_deadline() -> None:
        check_cancelled()
        if time.monotonic() > deadline:
            raise UserError(f"{host} did not answer in time.")

    try:
        status = _send_request(url, network, check_deadline)
    except ssl.SSLCertVerificationError as error:
        raise UserError(f"The certificate of {host} is not trusted, so nothing was sent.") from error
    except (OSError, HTTPException, ValueError) as error:
        check_deadline()
        reason = "gave no proper answer" if isinstance(error, HTTPException) else "could not be reached"
        raise UserError(f"{host} {reason}.") from error
    if 300 <= status < 400:
        raise UserError(f"{host} pointed to another page instead of confirming.")
    if not 200 <= status < 300:
        raise UserError(f"{host} refused the request (error {status}).")
