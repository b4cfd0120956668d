"""Reading Deflate64 zip members."""

import random
import struct
import tracemalloc
import zipfile
import zlib

import inflate64
import pytest

from nbdesk.mail import limits
from tests.mailboxes.reading import (
    build_mbox,
    build_message,
    build_zip,
    filter_issues,
    filter_messages,
    write_and_read,
)

# The distance between copies of TEXT exceeds the 32 KB window of plain Deflate.
TEXT = random.Random(1).randbytes(20_000).hex("\n", 30) + "\n"
MESSAGES = [build_message(str(number), TEXT) for number in range(5)]


def compress_deflate64(content):
    deflater = inflate64.Deflater()
    return deflater.deflate(content) + deflater.flush()


def build_deflate64_zip(compressed, content):
    """Return a zip with the member data `compressed`, and the size and CRC of `content` in its directory."""
    archive = bytearray(build_zip({"Inbox": compressed}, zipfile.ZIP_STORED))
    entry_offset = archive.rindex(b"PK\x01\x02")
    struct.pack_into("<H", archive, entry_offset + 10, 9)
    struct.pack_into("<III", archive, entry_offset + 16, zlib.crc32(content), len(compressed), len(content))
    return archive


def test_deflate64_member_is_read(tmp_path):
    content = build_mbox(*MESSAGES)
    results = write_and_read(tmp_path, "a.zip", build_deflate64_zip(compress_deflate64(content), content))
    assert [(item.folder, item.raw) for item in results] == [("a/Inbox", raw) for raw in MESSAGES]


def test_compressed_input_is_not_leaked(tmp_path):
    content = build_message(body=random.Random(1).randbytes(2_000_000).hex("\n", 30))
    archive = build_deflate64_zip(compress_deflate64(content), content)
    tracemalloc.start()
    try:
        assert len(filter_messages(write_and_read(tmp_path, "a.zip", archive))) == 1
        retained_bytes = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert retained_bytes < len(archive) / 2


def test_truncated_member_yields_complete_messages(tmp_path):
    content = build_mbox(*MESSAGES)
    results = write_and_read(
        tmp_path, "a.zip", build_deflate64_zip(compress_deflate64(content)[:-5], content)
    )
    assert [item.raw for item in filter_messages(results)] == MESSAGES[:4]
    assert [issue.reason for issue in filter_issues(results)] == [limits.CORRUPT_REASON]


@pytest.mark.parametrize(
    "compressed", [b"\xff" * 100, compress_deflate64(build_message("Other"))], ids=["invalid", "checksum"]
)
def test_corruption_is_reported(tmp_path, compressed):
    assert [
        item.reason
        for item in write_and_read(tmp_path, "a.zip", build_deflate64_zip(compressed, build_message()))
    ] == [limits.CORRUPT_REASON]


def test_expansion_limit_applies_despite_understated_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_EXPANSION_RATIO", 10)
    archive = build_deflate64_zip(compress_deflate64(build_message(body="a" * 5_000_000)), b"small")
    assert [item.reason for item in write_and_read(tmp_path, "a.zip", archive)] == [
        limits.EXPANSION_LIMIT_REASON
    ]
