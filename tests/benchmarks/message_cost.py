"""CPU time and peak memory of parsing pathological messages, each in a new process.

Usage, on Linux: python -m tests.benchmarks.message_cost [NAME ...]
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from nbdesk.mail.limits import MB

HTML = b"Content-Type: text/html\n\n"


def repeat_numbered(template: bytes, count: int) -> bytes:
    """Return `template` formatted with each index below `count`, concatenated."""
    return b"".join(template % index for index in range(count))


def make_multipart(part: bytes, count: int) -> bytes:
    """Return a multipart message with `count` copies of `part`."""
    return b"Content-Type: multipart/mixed; boundary=b\n\n" + (b"--b\n" + part + b"\n") * count


def make_styled_html(rule_count: int, element_count: int) -> bytes:
    """Return an HTML message in which each of `rule_count` CSS rules matches `element_count` elements."""
    rules = repeat_numbered(b"div p:not(.c%d){color:#fff}", rule_count)
    return HTML + b"<style>" + rules + b"</style><div>" + b"<p>x" * element_count


MESSAGE_FACTORIES: dict[str, Callable[[], bytes]] = {
    "attributes": lambda: HTML + b"<p" + repeat_numbered(b" a%d", 200_000) + b">x",
    "attributes-parsed": lambda: HTML + b"<p" + repeat_numbered(b" a%d", 19_000) + b">x",
    "fonts": lambda: HTML + repeat_numbered(b"<p><font color=#%06d size=2>x", 1_900),
    "fonts-parsed": lambda: HTML + repeat_numbered(b"<p><font color=#%06d size=2>x", 800),
    "clones-parsed": lambda: HTML + b"<p>" + repeat_numbered(b"<b a%d>", 100) + b"<p>x" * 9_000,
    "nesting": lambda: HTML + b"<div>" * MB,
    "nesting-parsed": lambda: HTML + b"<div>" * 40_000,
    "end-tags-parsed": lambda: HTML + b"<span>" * 18_000 + b"</x>" * 18_000,
    "nested-links-parsed": lambda: HTML + b"<a href=x><object>" * 10_000,
    "styles-parsed": lambda: make_styled_html(15_000, 25_000),
    "styled-parts": lambda: make_multipart(make_styled_html(1_000, 1_000), 200),
    "html-parts": lambda: make_multipart(HTML + b"<p hidden>x", 19_000),
    "headers": lambda: b"To: =?utf-8?q?a?= <a@b.example>\n" * 30_000 + b"\nx",
    "part-headers": lambda: make_multipart(b"A: b\n" * 2_000_000 + b"\nx", 1),
    "forwarded-headers": lambda: make_multipart(
        b"Content-Type: message/rfc822\n\n" + b"To: b\n" * 150_000, 20
    ),
    "short-lines": lambda: make_multipart(b"Content-Type: text/plain\n\n" + b"x\n" * 12_000, 400),
    "largest-text": lambda: b"Subject: x\n\n" + b"a few words\n" * 12 * MB,
}


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "message")
        for name in sys.argv[1:] or MESSAGE_FACTORIES:
            path.write_bytes(MESSAGE_FACTORIES[name]())
            command = [sys.executable, "-m", "tests.benchmarks.message_cost_worker", str(path)]
            result = subprocess.run(command, capture_output=True, text=True)
            print(f"{name:22}{result.stdout.rstrip() or f'exit status {result.returncode}'}", flush=True)


if __name__ == "__main__":
    main()
