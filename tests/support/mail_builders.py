"""Synthetic mail and library helpers for tests. A subject starting with "Offer" is spam, "Note" is ham."""

import random
from email.message import EmailMessage

from nbdesk.core.enums import Label
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from nbdesk.services.labels import labelling
from nbdesk.services.reading.message_loading import load_summaries
from nbdesk.services.training.service import TrainingService

SPAM_WORDS = """winner prize cash claim urgent bonus casino pills cheap lottery jackpot wire investment
crypto discount guaranteed million loan miracle unsubscribe"""
HAM_WORDS = """meeting agenda lunch garden minutes draft review budget choir rehearsal weekend photos
grandma recipe bicycle deadline chapter thesis picnic library"""
COMMON_WORDS = "the a of and to you we it is for on with this that have today please about from soon"


def build_message(
    subject, body="Hello.", sender="Ann <ann@example.org>", date="Mon, 5 Oct 2026 10:00:00 +0000", **headers
):
    """Return a raw plain-text message. Underscores in the names of `headers` become hyphens."""
    email_message = EmailMessage()
    email_message["From"], email_message["Subject"], email_message["Date"] = sender, subject, date
    for name, value in headers.items():
        email_message[name.replace("_", "-")] = value
    email_message.set_content(body)
    return email_message.as_bytes()


def generate_message(number):
    """Return a deterministic raw message for `number`. It is spam if `number` is a multiple of 3."""
    rng, is_spam = random.Random(number), number % 3 == 0
    words = rng.choices((SPAM_WORDS if is_spam else HAM_WORDS).split(), k=14)
    words += rng.choices(COMMON_WORDS.split(), k=20)
    rng.shuffle(words)
    sender = f"seller{number % 7}@deals.example" if is_spam else f"friend{number % 5}@example.org"
    date = f"{number % 28 + 1} Nov 2026 {number % 24:02}:{number // 24 % 60:02}:00 +0000"
    subject = f"{'Offer' if is_spam else 'Note'} {number}"
    return f"From: {sender}\nSubject: {subject}\nDate: {date}\n\n{' '.join(words)}\n".encode()


def write_mbox(path, raw_messages):
    """Write `raw_messages` to the mbox file `path`, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        b"".join(b"From MAILER-DAEMON Mon Oct  5 10:00:00 2026\n" + raw + b"\n" for raw in raw_messages)
    )
    return path


def write_generated_mbox(path, message_count=90, first_number=0):
    """Write `message_count` generated messages to the mbox file `path`, and return `path`."""
    return write_mbox(path, map(generate_message, range(first_number, first_number + message_count)))


def import_raw_messages(library, raw_messages, name="mail.mbox", label=None):
    """Import `raw_messages` through an mbox file `name` beside the library, with `label` if given."""
    return import_paths(
        library, [write_mbox(library.path.with_name(name), raw_messages)], ImportOptions(label)
    )


def populate_library(library, message_count=90, labelled_count=0):
    """Import `message_count` generated messages, with ids from 1, and return `library`.

    The first `labelled_count` get their true labels.
    """
    import_raw_messages(library, map(generate_message, range(message_count)))
    for label in (Label.SPAM, Label.HAM):
        ids = [
            message_id
            for message_id in range(1, labelled_count + 1)
            if get_true_label(library, message_id) == label
        ]
        labelling.set_labels(library, ids, label)
    return library


def get_true_label(library, message_id):
    """Return the true label of the generated message `message_id`, from its subject."""
    return (
        Label.SPAM
        if load_summaries(library, [message_id])[message_id].subject.startswith("Offer")
        else Label.HAM
    )


def get_labels_by_id(library):
    """Return (label, origin) by message id for the labelled messages."""
    snapshot = library.refresh_snapshot()
    columns = (snapshot.ids, snapshot.labels.label, snapshot.labels.origin)
    rows = zip(*(column[~snapshot.is_unlabelled].tolist() for column in columns), strict=True)
    return {message_id: (label, origin) for message_id, label, origin in rows}


def train_and_save(library):
    """Train and save, as a command does, and return the snapshot."""
    service = TrainingService(library)
    snapshot = service.train_and_load()
    service.save_classifier()
    service.save_result()
    return snapshot


def get_next_question_ids(library):
    """Return the ids of the messages that active learning would ask about next."""
    return TrainingService(library).select_next_questions()
