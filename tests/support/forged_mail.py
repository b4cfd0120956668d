"""Builders of genuine and spoofed messages from a fictional shop, for tests of phishing warnings."""

from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.utils import format_datetime

from nbdesk.mail.parser import parse_message
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from tests.support.mail_builders import train_and_save, write_mbox

SHOP_SENDER = "Bookshop <orders@bookshop.example>"
FRIEND_SENDER = "Anna Keller <anna@freepost.example>"
RECEIVING_SERVER = "mx.home.example"
ORDER_TEXT = (
    "Thanks for your order of a garden chapter and a picnic recipe. Your library budget is on its way."
)


def make_passing_auth_results(domain, server=RECEIVING_SERVER):
    """Return an Authentication-Results value from `server` in which SPF and DMARC pass for `domain`."""
    return f"{server}; spf=pass smtp.mailfrom={domain}; dmarc=pass header.from={domain}"


def make_failing_auth_results(domain="bookshop.example", policy="none", server=RECEIVING_SERVER):
    """Return an Authentication-Results value from `server` in which SPF and DMARC fail for `domain`."""
    return (
        f"{server}; spf=fail smtp.mailfrom={domain}; dkim=none; dmarc=fail (p={policy}) header.from={domain}"
    )


def build_shop_message(
    sender=SHOP_SENDER,
    *results,
    day=40,
    link=None,
    attached=None,
    by=RECEIVING_SERVER,
    text=ORDER_TEXT,
    **headers,
):
    """Return a raw message from `sender`, dated `day` days after 2026-01-01.

    `results` are Authentication-Results values: by default one that passes, and None omits the header. `by`
    is the server in the Received header, `link` is (text, URL), and `attached` is (file name, media type,
    optional content).
    """
    email_message = EmailMessage()
    email_message["Subject"] = f"Note on order {day}"
    email_message["Date"] = format_datetime(datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=day))
    email_message.set_content(text)
    if link:
        email_message.set_content(f'<p>{text}</p><a href="{link[1]}">{link[0]}</a>', subtype="html")
    if attached:
        name, media_type, *content = attached
        email_message.add_attachment(b"".join(content) or b"data", *media_type.split("/"), filename=name)
    domain = sender.rpartition("@")[2].rstrip(">")
    lines = [f"Received: from out.example by {by} with ESMTPS"] * bool(by)
    lines += [
        f"Authentication-Results: {result}"
        for result in results or [make_passing_auth_results(domain, by or RECEIVING_SERVER)]
        if result
    ]
    lines += [f"From: {sender}", *(f"{name.replace('_', '-')}: {value}" for name, value in headers.items())]
    return "".join(f"{line}\n" for line in lines).encode() + email_message.as_bytes()


def build_sender_history(*results, **options):
    """Return 12 messages from the shop and 6 from a friend. The arguments go to `build_shop_message`."""
    return [
        *(build_shop_message(SHOP_SENDER, *results, day=day, **options) for day in range(12)),
        *(build_shop_message(FRIEND_SENDER, *results, day=day, **options) for day in range(6)),
    ]


def import_mailbox_and_train(library, name="mailbox", **folders):
    """Import a mailbox with the raw messages of each of `folders`, train, and return the snapshot."""
    root = library.path.with_name(name)
    for folder, raw_messages in folders.items():
        write_mbox(root / folder, raw_messages)
    import_paths(library, [root], ImportOptions())
    return train_and_save(library)


def get_warning_types(snapshot, raw):
    """Return the sorted, distinct types of the warnings for the message `raw`."""
    return sorted({warning.kind for warning in snapshot.compute_warnings(parse_message(raw))})
