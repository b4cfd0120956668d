"""Attachments that are programs, and are made to look like something else."""

import re
import unicodedata

from nbdesk.mail.message import Attachment
from nbdesk.phishing.sites import visible
from nbdesk.phishing.spelling import word_set

_PROGRAM_ENDINGS = word_set(
    "apk appimage application appx bat chm cmd com command cpl exe gadget hta jar js jse lnk msc msi msix msp"
    " pif ps1 reg scf scr url vb vbe vbs wsf wsh xll"
)
# People exchange these as text, and call them notes.txt.js or send them as text/plain in good faith.
_SOURCE_ENDINGS = frozenset(("bat", "cmd", "js", "ps1", "reg", "url", "vb", "vbs"))
_DOCUMENT_ENDINGS = word_set(
    "7z avi bmp csv doc docx eml gif heic htm html jpeg jpg mov mp3 mp4 mpeg mpg odp ods odt pdf png ppt pptx"
    " rar rtf tif tiff txt wav webp xls xlsx zip"
)
_DOCUMENT_TYPE = re.compile(
    r"image/|audio/|video/|application/(?:pdf|rtf|msword|vnd\.ms-(?:excel|powerpoint|word)"
    r"|vnd\.openxmlformats|vnd\.oasis)"
)
_PROGRAM_TYPE = re.compile(
    r"application/(?:x-(?:msdownload|dosexec|msdos-program|executable|ms-shortcut|msi)"
    r"|hta|vnd\.microsoft\.portable-executable)$"
)
_REVERSING = re.compile("[\u202e\u2067\u202b]")
_PADDING = re.compile(r"[\s_.\u2800\u3164]{5}$")
_LONGEST_NAME = 1000


def is_disguised(attachment: Attachment) -> bool:
    """A program that is plainly called setup.exe is not."""
    name = attachment.name[-_LONGEST_NAME:]
    # Windows drops the dots and spaces at the end of a name.
    stem, dot, ending = unicodedata.normalize("NFKC", visible(name)).lower().rstrip(". \t").rpartition(".")
    if dot and ending in _DOCUMENT_ENDINGS:
        return attachment.is_executable or bool(_PROGRAM_TYPE.match(attachment.content_type))
    if not dot or ending not in _PROGRAM_ENDINGS:
        return attachment.is_executable and bool(_DOCUMENT_TYPE.match(attachment.content_type))
    is_text = attachment.content_type.startswith("text/")
    if ending == "com" and (is_text or "@" in stem or attachment.content_type.startswith("message/")):
        return False  # It is named after a site or an address.
    if ending == "url":
        return bool(_REVERSING.search(name) or _PADDING.search(stem))  # Browsers name these after a page.
    _, inner_dot, inner = stem.rstrip(" _.\u2800\u1160").rpartition(".")
    return bool(
        (inner_dot and inner in _DOCUMENT_ENDINGS and (ending, inner) not in (("js", "html"), ("js", "csv")))
        or _REVERSING.search(name)
        or _PADDING.search(stem)
        or _DOCUMENT_TYPE.match(attachment.content_type)
        or (is_text and ending not in _SOURCE_ENDINGS)
    )
