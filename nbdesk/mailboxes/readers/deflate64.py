"""Deflate64 zip members, which Windows Explorer writes for large files and `zipfile` does not support."""

import copy
import io
import threading
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import IO, TYPE_CHECKING

from nbdesk.mail import limits
from nbdesk.mail.limits import UnreadableMessageError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

COMPRESSION_METHOD = 9
_INPUT_CHUNK_BYTES = 2048
"""The inflater has no output limit. This many input bytes decompress to at most 60 MB."""


@lru_cache(maxsize=4 * _INPUT_CHUNK_BYTES)
def _get_input_buffer(_thread_id: int, size: int) -> bytearray:
    """Return a reusable buffer of `size` bytes. inflate64 1.0.4 leaks a reference to every input object."""
    return bytearray(size)


def _inflate_chunks(compressed_stream: IO[bytes], info: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield the decompressed chunks of `compressed_stream`, then verify the CRC in `info`."""
    import inflate64

    inflater, checksum = inflate64.Inflater(), 0
    while not inflater.eof:
        if not (chunk := compressed_stream.read(_INPUT_CHUNK_BYTES)):
            raise EOFError
        buffer = _get_input_buffer(threading.get_ident(), len(chunk))
        buffer[:] = chunk
        try:
            data = inflater.inflate(buffer)
        except ValueError:
            raise UnreadableMessageError(limits.CORRUPT_REASON) from None
        checksum = zlib.crc32(data, checksum)
        if data:
            yield data
    if checksum != info.CRC:
        raise UnreadableMessageError(limits.CORRUPT_REASON)


class _Deflate64Stream(io.RawIOBase):
    def __init__(self, compressed_stream: IO[bytes], info: zipfile.ZipInfo) -> None:
        self._compressed_stream = compressed_stream
        self._chunks = _inflate_chunks(compressed_stream, info)
        self._chunk = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        if size := self._chunk.readinto(buffer):
            return size
        self._chunk = io.BytesIO(next(self._chunks, b""))
        return self._chunk.readinto(buffer)

    def close(self) -> None:
        self._compressed_stream.close()
        super().close()


def open_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    """Return a stream of the decompressed content of the member `info` of `archive`."""
    # For a ZIP_STORED member without a CRC, zipfile returns the compressed bytes unchanged.
    stored_info = copy.copy(info)
    stored_info.compress_type, stored_info.file_size = zipfile.ZIP_STORED, info.compress_size
    del stored_info.CRC
    return io.BufferedReader(_Deflate64Stream(archive.open(stored_info), info))
