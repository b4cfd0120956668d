"""Classification of exceptions: corrupt input, or a bug in nbdesk."""

import binascii
import csv
import lzma
import traceback
import zlib
from compression import zstd

from nbdesk.mail.limits import UnreadableMessageError

# Errors that C extensions raise for invalid input, with no traceback frame of their own. libpff and bz2 raise
# OSError.
_INPUT_ERRORS = (
    UnreadableMessageError,
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    binascii.Error,
    csv.Error,
)
# These libraries raise arbitrary types for invalid input, from IndexError to a plain Exception.
_FORMAT_LIBRARIES = ("email", "gzip", "tarfile", "zipfile", "olefile", "compressed_rtf", "striprtf")


def is_corruption_error(error: Exception) -> bool:
    """Return whether the caught `error` was caused by corrupt input, not by a bug in nbdesk."""
    if isinstance(error, _INPUT_ERRORS):
        return True
    # A library may call back into nbdesk, so the innermost frame from either of the two decides.
    is_in_library = False
    for frame, _ in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        is_in_library = package in _FORMAT_LIBRARIES or (is_in_library and package != "nbdesk")
    return is_in_library
