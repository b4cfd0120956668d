"""Parsing of Authentication-Results headers (RFC 8601), which hold a server's SPF, DKIM and DMARC results."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nbdesk.mail.body_cache import cache_short_inputs
from nbdesk.mail.message import Message

SENDER_AUTH_METHODS = frozenset(("spf", "dkim", "dmarc"))
_MAX_HEADER_COUNT, _MAX_HEADER_LENGTH = 12, 8000
_TOKEN = re.compile(r'\\.|[()";]|[^\\()";]+', re.DOTALL)
_KEY_VALUE_PAIR = re.compile(r"(?<![^\s])([\w.-]++)(?:\s*+/\s*+\d++)?\s*+=\s*+(\S*)")
_SEPARATORS = re.compile(r"[\s;]")


class AuthResult(NamedTuple):
    """The result of one authentication method. All strings are lower-case."""

    method: str
    """Such as spf, dkim or dmarc."""
    outcome: str
    """Such as pass, fail or none."""
    properties: Mapping[str, str]
    """Such as header.from."""
    comment: str


class AuthReport(NamedTuple):
    """One parsed Authentication-Results header."""

    server: str
    """The authserv-id that the header claims. Microsoft's older servers omit it."""
    results: Sequence[AuthResult]

    @property
    def sender_methods(self) -> frozenset[str]:
        """The members of SENDER_AUTH_METHODS that have a result."""
        return SENDER_AUTH_METHODS.intersection(result.method for result in self.results)


def _split_clauses(value: str) -> list[tuple[str, str]]:
    """Split `value` at semicolons into (text, comments) pairs. A quoted string becomes a single word."""
    clauses, text, comment, depth, is_quoted = [], "", "", 0, False
    for token in _TOKEN.findall(value):
        if depth or (token == "(" and not is_quoted):
            depth += (token == "(") - (token == ")")
            text, comment = text + " " * (not depth), comment + token
        elif token == '"':
            is_quoted = not is_quoted
        elif is_quoted:
            text += _SEPARATORS.sub("_", token)
        elif token == ";":
            clauses.append((text, comment))
            text = comment = ""
        else:
            text += token
    return [*clauses, (text, comment)]


@cache_short_inputs
def parse_auth_report(value: str) -> AuthReport:
    """Parse the header `value`. Malformed clauses are skipped, since real servers violate the grammar."""
    clauses = _split_clauses(value[:_MAX_HEADER_LENGTH].lower())
    first_clause = clauses[0][0]
    results = [
        AuthResult(pairs[0][0], pairs[0][1], dict(pairs[:0:-1]), comment)
        for text, comment in clauses
        if (pairs := _KEY_VALUE_PAIR.findall(text)) and "." not in pairs[0][0]
    ]
    return AuthReport("" if "=" in first_clause else "".join(first_clause.split()[:1]), results)


def _get_parent_domain(server: str) -> list[str]:
    """Return the last two labels of `server`. Some providers use spf.example.org, dkim.example.org, etc."""
    return server.split(".")[-2:]


def _attach_dmarc_policy(report: AuthReport, message: Message) -> AuthReport:
    """Copy iCloud's X-DMARC-Policy header into the result's comment, where other servers state the policy."""
    if report.server != "dmarc.icloud.com":
        return report
    policy = "".join(message.get_header("x-dmarc-policy")[:_MAX_HEADER_LENGTH].lower().split())
    results = [result._replace(comment=f"{result.comment}({policy})") for result in report.results]
    return report._replace(results=results)


def get_top_auth_reports(message: Message) -> list[AuthReport]:
    """Return the reports of the last server that added any to `message`, topmost first.

    Servers prepend their headers, and a sender can forge any authserv-id in a lower one. A lower header
    therefore counts only if the server writes one header per method, and never for a method that is already
    reported. The exception is a run of DKIM headers, one per signature, above another method's header: a
    sender cannot insert a header there.
    """
    reports: list[AuthReport] = []
    reported_methods: set[str] = set()
    repeated_dkim_reports: list[AuthReport] = []
    for value in message.headers.get("authentication-results", ())[:_MAX_HEADER_COUNT]:
        report = parse_auth_report(value)
        methods = report.sender_methods
        is_same_server = not reports or _get_parent_domain(report.server) == _get_parent_domain(
            reports[0].server
        )
        if not is_same_server or (len(methods) > 1 and reported_methods):
            break
        if not methods & reported_methods:
            if methods:
                reports += repeated_dkim_reports
                repeated_dkim_reports = []
            reports.append(_attach_dmarc_policy(report, message))
            reported_methods |= methods
        elif methods == {"dkim"} == reports[-1].sender_methods and report.server == reports[-1].server:
            repeated_dkim_reports.append(report)
        if len(methods) > 1:
            break
    return reports


def get_top_auth_results(message: Message) -> list[AuthResult]:
    """Return the results in `get_top_auth_reports(message)`.

    Whether their server is the receiving server can only be determined from a whole mailbox.
    """
    return [result for report in get_top_auth_reports(message) for result in report.results]
