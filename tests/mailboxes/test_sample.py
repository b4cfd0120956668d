"""The composition of the bundled sample mailbox."""

from collections import Counter
from email import message_from_bytes
from email.utils import parseaddr
from pathlib import Path

from nbdesk.core.enums import FolderRole
from nbdesk.mailboxes.folders.role_inference import infer_roles
from nbdesk.services.importing.sample_library import SAMPLE_DIRECTORY
from tests.mailboxes.reading import filter_messages, read_items

SPAM_MESSAGE_IDS = set((Path(__file__).parent / "sample_spam.txt").read_text().splitlines()[1:])


def test_sample_has_spam_in_inbox_and_ham_in_junk():
    raw_messages = filter_messages(read_items(SAMPLE_DIRECTORY))
    roles = infer_roles(item.folder for item in raw_messages)
    messages = [(roles[item.folder], message_from_bytes(item.raw)) for item in raw_messages]
    assert Counter((role.text, message["message-id"] in SPAM_MESSAGE_IDS) for role, message in messages) == {
        ("inbox", False): 83,
        ("inbox", True): 10,
        ("junk", True): 55,
        ("junk", False): 4,
        ("sent", False): 21,
    }
    recipients = {parseaddr(message["to"])[1] for role, message in messages if role == FolderRole.SENT}
    junk_from_recipients = [
        message
        for role, message in messages
        if role == FolderRole.JUNK and parseaddr(message["from"])[1] in recipients
    ]
    assert [message["message-id"] in SPAM_MESSAGE_IDS for message in junk_from_recipients] == [False] * 3
