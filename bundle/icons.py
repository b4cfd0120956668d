"""Encoding of the application icon as ICO (Windows) or ICNS (macOS).

Both formats are containers of PNG images. Qt's own writers store only one size per file.
"""

import struct
import sys
from pathlib import Path

from PySide6.QtCore import QBuffer, QSize
from PySide6.QtGui import QImageReader

_ICO_SIZES = (16, 24, 32, 48, 64, 256)
_ICNS_SIZES = {b"ic11": 32, b"ic12": 64, b"ic07": 128, b"ic08": 256, b"ic09": 512, b"ic10": 1024}


def _render_png(svg_path: Path, size: int) -> bytes:
    reader, buffer = QImageReader(str(svg_path)), QBuffer()
    reader.setScaledSize(QSize(size, size))
    if not reader.read().save(buffer, "PNG"):  # type: ignore[call-overload]
        sys.exit(f"{svg_path} could not be rendered: {reader.errorString()}")
    return bytes(buffer.data().data())


def encode_ico(svg_path: Path) -> bytes:
    """Return an ICO file with `svg_path` rendered at each of `_ICO_SIZES`."""
    header, image_data = struct.pack("<3H", 0, 1, len(_ICO_SIZES)), b""
    data_offset = len(header) + 16 * len(_ICO_SIZES)
    for size in _ICO_SIZES:
        png = _render_png(svg_path, size)
        header += struct.pack(
            "<4B2H2I", size % 256, size % 256, 0, 0, 1, 32, len(png), data_offset + len(image_data)
        )
        image_data += png
    return header + image_data


def encode_icns(svg_path: Path) -> bytes:
    """Return an ICNS file with `svg_path` rendered at each of `_ICNS_SIZES`."""

    def encode_chunk(chunk_type: bytes, content: bytes) -> bytes:
        return chunk_type + struct.pack(">I", 8 + len(content)) + content

    return encode_chunk(
        b"icns",
        b"".join(
            encode_chunk(chunk_type, _render_png(svg_path, size)) for chunk_type, size in _ICNS_SIZES.items()
        ),
    )


_FORMATS_BY_PLATFORM = {"win32": ("ico", encode_ico), "darwin": ("icns", encode_icns)}


def write_icon(svg_path: Path, output_directory: Path) -> str | None:
    """Write this platform's icon file to `output_directory`, and return its path.

    Return None on Linux, where the desktop entry refers to the SVG file instead.
    """
    if sys.platform not in _FORMATS_BY_PLATFORM:
        return None
    suffix, encode = _FORMATS_BY_PLATFORM[sys.platform]
    (path := output_directory / f"nbdesk.{suffix}").write_bytes(encode(svg_path))
    return str(path)
