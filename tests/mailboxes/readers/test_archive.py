"""Reading zip, tar and compressed files."""

import bz2
import gzip
import lzma
import random
import zipfile
from compression import zstd

import pytest

from tests.mailboxes.reading import (
    build_mbox,
    build_message,
    build_tgz,
    build_zip,
    filter_issues,
    filter_messages,
    get_folder_by_subject,
    parse_subjects,
    write_and_read,
)


@pytest.mark.parametrize(("name", "build_archive"), [("t.zip", build_zip), ("t.tgz", build_tgz)])
def test_takeout_archive_is_read_without_extraction(tmp_path, name, build_archive):
    files = {
        "Takeout/archive_browser.html": b"<html>",
        "Takeout/Contacts/All.csv": b"Name,Notes\nAnn,Met at the fair\n",
        "Takeout/Mail/All.mbox": build_mbox(
            *(build_message(label, extra=f"X-Gmail-Labels: {label}\n") for label in ("Inbox", "Spam"))
        ),
        "../more.zip": build_zip({"Maildir/.Junk/cur/1": build_message("nested")}),
    }
    results = write_and_read(tmp_path, name, build_archive(files))
    assert get_folder_by_subject(results) == {
        "Inbox": "t/Takeout/Mail/All/Inbox",
        "Spam": "t/Takeout/Mail/All/Spam",
        "nested": "t/more/Maildir/Junk",
    }
    assert filter_messages(results)[1].position == "Takeout/Mail/All.mbox, message 2"
    assert [item.is_failure for item in filter_issues(results)] == [False, False]
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_mbox_is_read(tmp_path, suffix, module):
    content = module.compress(build_mbox(build_message("a"), build_message("b")))
    assert get_folder_by_subject(write_and_read(tmp_path, f"Junk.mbox.{suffix}", content)) == {
        "a": "Junk",
        "b": "Junk",
    }


@pytest.mark.parametrize("size", [200, 20_000])
def test_truncated_gzip_yields_complete_messages_then_fails(tmp_path, size):
    rng = random.Random(0)
    content = gzip.compress(
        build_mbox(*(build_message(index, rng.randbytes(size).hex() + "\n") for index in range(40)))
    )
    results = write_and_read(tmp_path, "a.mbox.gz", content[: len(content) // 2])
    assert parse_subjects(results)[:17] == [str(index) for index in range(17)]
    assert results[-1].is_failure


def test_corrupt_zip_member_does_not_affect_others(tmp_path):
    content = bytearray(build_zip({"a.eml": build_message("a"), "b.eml": build_message("b")}))
    content[45] ^= 0xFF
    results = write_and_read(tmp_path, "m.zip", content)
    assert (
        parse_subjects(results),
        [(issue.position, issue.is_failure) for issue in filter_issues(results)],
    ) == (
        ["b"],
        [("a.eml", True)],
    )


def test_zstandard_is_read_and_corruption_is_reported(tmp_path):
    content = zstd.compress(build_mbox(build_message("a"), build_message("b")))
    assert get_folder_by_subject(write_and_read(tmp_path, "Junk.mbox.zst", content)) == {
        "a": "Junk",
        "b": "Junk",
    }
    (issue,) = write_and_read(tmp_path, "bad.zst", content[:4] + b"\xff" * 50)
    assert "damaged" in issue.reason


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD])
def test_zip_compression_methods_are_supported(tmp_path, method):
    assert parse_subjects(
        write_and_read(tmp_path, "a.zip", build_zip({"1.eml": build_message()}, method))
    ) == ["Hello"]


def test_unsupported_zip_method_is_reported_by_name(tmp_path):
    content = bytearray(build_zip({"1.eml": build_message()}))
    content[content.index(b"PK\x01\x02") + 10] = 98
    (issue,) = write_and_read(tmp_path, "a.zip", content)
    assert issue.is_failure and "PPMd" in issue.reason


def test_encrypted_zip_is_reported(tmp_path):
    content = bytearray(build_zip({"1.eml": build_message()}))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    (issue,) = write_and_read(tmp_path, "a.zip", content)
    assert issue.is_failure and "password" in issue.reason
