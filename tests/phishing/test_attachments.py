"""The warning that an attachment is a program in disguise."""

import pytest

from nbdesk.mail.parser import parse_message
from tests.support.forged_mail import build_shop_message, get_warning_types

BINARY = "application/octet-stream"
WINDOWS_PROGRAM = b"MZ".ljust(0x3C, b"\0") + b"\x40\0\0\0PE\0\0"


@pytest.mark.parametrize(
    "attached",
    [
        ("invoice.pdf.exe", BINARY),
        ("Photo.JPG.Scr. ", BINARY),
        ("invoice.pdf        .js", "text/plain"),
        ("invoice" + " " * 200 + ".exe", BINARY),
        ("invoice" + "\u2800" * 20 + ".lnk", BINARY),
        ("invoice\u202efdp.exe", BINARY),
        ("invoice.pdf.e\u200bxe", BINARY),
        ("invoice.docx.com", BINARY),
        ("invoice.exe", "application/pdf"),
        ("song.pif", "audio/x-wav"),
        ("invoice.pdf", "application/x-msdownload"),
        ("invoice.pdf", "application/pdf", WINDOWS_PROGRAM),
        ("photo.jpg", BINARY, b"\x7fELF\2"),
        ("invoice", "application/pdf", WINDOWS_PROGRAM),
    ],
)
def test_a_program_in_disguise_is_called_out(inbox, attached):
    (warning,) = inbox.compute_warnings(parse_message(build_shop_message(attached=attached)))
    assert (
        warning.kind == "attachment" and warning.detail_text.isprintable() and len(warning.detail_text) < 140
    )


@pytest.mark.parametrize(
    "attached",
    [
        ("invoice.pdf", "application/pdf"),
        ("report.docx.pdf", BINARY),
        ("source.tar.gz", BINARY),
        ("setup.exe", "application/x-msdownload"),
        ("setup-1.2.3.exe", BINARY),
        ("jquery.min.js", "text/javascript"),
        ("build.bat", "text/plain"),
        ("example.com", "text/plain"),
        ("logo@example.com", "image/png"),
        ("\u202bחשבונית\u202c.pdf", "application/pdf"),
        ("report.pdf.url", BINARY),
        ("setup.exe", BINARY, WINDOWS_PROGRAM),
        ("driver.ko", BINARY, b"\x7fELF\2"),
        ("countries.csv", BINARY, b"MZ,Mozambique\n" * 20),
    ],
)
def test_a_document_or_a_plainly_named_program_is_not(inbox, attached):
    assert get_warning_types(inbox, build_shop_message(attached=attached)) == []
