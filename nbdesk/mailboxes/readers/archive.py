"""Readers for zip, tar, gzip, bzip2, xz and Zstandard, which extract nothing to disk."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from compression import zstd
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import IO

from nbdesk.mail import limits
from nbdesk.mail.limits import ExpansionLimitError, UnreadableMessageError
from nbdesk.mailboxes.folders.folder_paths import join_directories, replace_surrogates
from nbdesk.mailboxes.readers import deflate64
from nbdesk.mailboxes.readers.file_entry import HEAD_BYTES, FileEntry, ItemIterator
from nbdesk.mailboxes.sidecar_files import THUNDERBIRD_MANGLED_SUFFIX, SidecarReader, read_sidecar_name

_COMPRESSION_SIGNATURE = re.compile(rb"\x1f\x8b\x08|BZh[1-9]1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd")
_ZIP_ENCRYPTED, _ZIP_UTF8 = 0x1, 0x800
_UNSUPPORTED_METHOD_NAMES = {1: "Shrink", 6: "Implode", 95: "XZ", 96: "JPEG", 97: "WavPack", 98: "PPMd"}
# A tar file has no index, so reading sidecar files takes a second pass. Only these paths trigger it.
_TAR_SIDECAR_PATH = re.compile(
    rf"(?:=\.metadata\.json|mail_\d{{8}}_\d{{6}}/.*\.json|labels\.json|/Info\.plist|descmap\.pce"
    rf"|{THUNDERBIRD_MANGLED_SUFFIX}\.msf)$"
)


def is_compressed(entry: FileEntry) -> bool:
    """Return whether `entry` has a gzip, bzip2, xz or Zstandard signature."""
    return bool(_COMPRESSION_SIGNATURE.match(entry.head))


def is_zip(entry: FileEntry) -> bool:
    return entry.head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_tar(entry: FileEntry) -> bool:
    return entry.head.startswith((b"ustar\0", b"ustar  \0"), 257)


def _read_nested_entry(
    entry: FileEntry, stream: IO[bytes] | io.BufferedIOBase, is_expanding: bool
) -> ItemIterator:
    """Yield the items of `entry`, whose content is `stream`.

    If `is_expanding`, the bytes that are read count towards the archive expansion limit.
    """
    if entry.archive_depth > limits.MAX_ARCHIVE_DEPTH:
        raise UnreadableMessageError(
            f"Archives are nested deeper than the limit of {limits.MAX_ARCHIVE_DEPTH} layers."
        )
    # read1 returns the data that precedes the error in a truncated file.
    read_some = getattr(stream, "read1", stream.read)
    deferred_errors: list[Exception] = []

    def read_more(size: int) -> bytes:
        if deferred_errors:
            raise deferred_errors[0]
        data: bytes = read_some(size)
        if is_expanding:
            entry.context.record_decompressed(len(data))
        return data

    head = b""
    try:
        while len(head) < HEAD_BYTES and (chunk := read_more(HEAD_BYTES - len(head))):
            head += chunk
    except EOFError as error:
        if len(head) < 512:  # Shorter than a tar header, so nothing is recoverable.
            raise
        deferred_errors.append(error)
    yield from entry.context.read_entry(replace(entry, head=head, read_more=read_more))


def _normalize_member_path(name: str) -> str:
    return replace_surrogates(name).replace("\\", "/").removeprefix("./")


def _create_member_factory(archive: FileEntry, read_sidecar: SidecarReader) -> Callable[[str], FileEntry]:
    """Return a function that creates the entry for a member of `archive` from the member's name."""
    archive_folder = archive.mailbox_folder

    @lru_cache(maxsize=256)
    def get_folder(directory: str) -> str:
        names = directory.split("/")
        paths = accumulate(names, "{}/{}".format)
        levels = {path: name for path, name in zip(paths, names, strict=True) if name not in ("", ".", "..")}
        sidecar_names = [read_sidecar_name(path, read_sidecar, is_directory=True) for path in levels]
        return join_directories(archive_folder, list(levels.values()), sidecar_names)

    def create_member(name: str) -> FileEntry:
        virtual_path = _normalize_member_path(name)
        return replace(
            archive,
            virtual_path=virtual_path,
            folder=get_folder(virtual_path.rpartition("/")[0]),
            position=archive.format_position(virtual_path),
            archive_depth=archive.archive_depth + 1,
            archive=archive,
            read_sidecar=read_sidecar,
        )

    return create_member


def _create_tar_sidecar_reader(entry: FileEntry) -> SidecarReader:
    @cache
    def load_sidecars() -> dict[str, bytes]:
        files, remaining_bytes = {}, limits.MAX_NESTED_FILE_BYTES
        path = Path(entry.context.path)
        max_offset = limits.get_max_decompressed_bytes(path.stat().st_size)
        # The main pass reports any corruption.
        with suppress(Exception), tarfile.open(path, "r|*") as archive:
            while (info := archive.next()) and info.offset_data + info.size < max_offset:
                archive.members.clear()  # type: ignore[attr-defined]
                is_sidecar = (
                    info.isfile() and info.size < remaining_bytes and _TAR_SIDECAR_PATH.search(info.name)
                )
                if is_sidecar and (stream := archive.extractfile(info)):
                    # Compressed, because an export may have a sidecar file for every message.
                    files[_normalize_member_path(info.name)] = compressed = zlib.compress(stream.read(), 1)
                    remaining_bytes -= len(compressed)
        return files

    def read_sidecar(path: str) -> bytes:
        compressed = not entry.archive and _TAR_SIDECAR_PATH.search(path) and load_sidecars().get(path)
        return zlib.decompress(compressed) if compressed else b""

    return read_sidecar


def read_compressed(entry: FileEntry) -> ItemIterator:
    """Yield the items in the gzip, bzip2, xz or Zstandard file `entry`."""
    compressed_stream = entry.open_stream()
    stream: io.BufferedIOBase
    if entry.head.startswith(b"\x1f"):
        stream = gzip.GzipFile(fileobj=compressed_stream, mode="rb")
    elif entry.head.startswith(b"\x28"):
        stream = zstd.ZstdFile(compressed_stream)
    elif entry.head.startswith(b"B"):
        stream = bz2.BZ2File(compressed_stream)
    else:
        stream = lzma.LZMAFile(compressed_stream)  # noqa: SIM115
    virtual_path = re.sub(r"(?i)\.(?:gz|bz2|xz|zst|tgz|tbz2?|txz|tzst)$", "", entry.virtual_path)
    with stream:
        inner_entry = replace(entry, virtual_path=virtual_path, archive_depth=entry.archive_depth + 1)
        yield from _read_nested_entry(inner_entry, stream, is_expanding=True)


def read_tar(entry: FileEntry) -> ItemIterator:
    """Yield the items in each member of the tar file `entry`, in one sequential pass."""
    create_member = _create_member_factory(entry, _create_tar_sidecar_reader(entry))
    with tarfile.open(fileobj=entry.open_stream(), mode="r|") as archive:
        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # Keeps memory use constant.
            member = create_member(info.name)
            if info.isfile() and (stream := archive.extractfile(info)):
                yield from _read_nested_entry(member, stream, is_expanding=info.issparse())
            elif not info.isdir():
                yield member.create_skip_issue("It is a link or device, not a file.")


def _decode_zip_name(info: zipfile.ZipInfo) -> str:
    if not info.flag_bits & _ZIP_UTF8:
        with suppress(UnicodeError):  # macOS writes UTF-8 names without setting the flag.
            return info.filename.encode("cp437").decode()
    return info.filename


def _open_zip_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    if info.flag_bits & _ZIP_ENCRYPTED:
        raise UnreadableMessageError("It is protected by a password. Unpack the archive first.")
    if info.file_size > limits.get_max_decompressed_bytes(info.compress_size):
        raise UnreadableMessageError(limits.EXPANSION_LIMIT_REASON)
    try:
        return (
            deflate64.open_member(archive, info)
            if info.compress_type == deflate64.COMPRESSION_METHOD
            else archive.open(info)
        )
    except NotImplementedError:
        method = _UNSUPPORTED_METHOD_NAMES.get(info.compress_type, f"method {info.compress_type}")
        raise UnreadableMessageError(
            f"Its compression, {method}, is not supported. Unpack the archive first."
        ) from None


def _create_zip_sidecar_reader(entry: FileEntry, archive: zipfile.ZipFile) -> SidecarReader:
    @cache
    def build_index() -> dict[str, zipfile.ZipInfo]:
        return {_normalize_member_path(_decode_zip_name(info)): info for info in archive.infolist()}

    def read_sidecar(path: str) -> bytes:
        content = b""
        if info := build_index().get(path):
            # Corruption is reported when `read_zip` reaches this member.
            with suppress(Exception), _open_zip_member(archive, info) as stream:
                content = stream.read(min(info.file_size, limits.MAX_MESSAGE_BYTES) + 1)
            entry.context.record_decompressed(len(content))
        return content

    return read_sidecar


def read_zip(entry: FileEntry) -> ItemIterator:
    """Yield the items in each member of the zip file `entry`, in file order."""
    with zipfile.ZipFile(entry.open_seekable()) as archive:
        create_member = _create_member_factory(entry, _create_zip_sidecar_reader(entry, archive))
        for info in sorted(archive.infolist(), key=lambda member_info: member_info.header_offset):
            if info.filename.endswith("/"):
                continue
            member = create_member(_decode_zip_name(info))
            try:
                with _open_zip_member(archive, info) as stream:
                    yield from _read_nested_entry(member, stream, is_expanding=True)
            except ExpansionLimitError:
                raise
            except Exception as error:  # Error types vary by decompressor. Continue with the next member.
                yield member.create_failure_issue(error)
