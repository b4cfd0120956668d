"""Generation of mailboxes of any size from the real corpora."""

import base64
import itertools
import random
from collections.abc import Iterable, Iterator
from pathlib import Path

from nbdesk.mail.mime.envelope import strip_envelope
from nbdesk.mailboxes.writers.mailbox_writers import ExportMessage, MailFormat, write_mailbox

type Example = tuple[bytes, bool]
"""A raw message, and whether it is spam."""

ATTACHMENT_PROBABILITY, MUTATED_WORD_FRACTION = 0.06, 0.08
FALSE_NEGATIVE_RATE, FALSE_POSITIVE_RATE = 0.1, 0.01


def read_trec(corpora_directory: Path) -> Iterator[Example]:
    """Yield the messages of trec06p in arrival order."""
    index_path = corpora_directory / "trec06p" / "full" / "index"
    for line in index_path.read_text().splitlines():
        label, name = line.split()
        if (path := index_path.parent / name).exists():
            yield path.read_bytes(), label == "spam"


def _read_labelled_files(directory: Path, pattern: str) -> Iterator[Example]:
    return (
        (strip_envelope(file.read_bytes()), file.parent.name.startswith("spam"))
        for file in sorted(directory.glob(pattern))
    )


def _read_base_corpora(corpora_directory: Path) -> list[Example]:
    return [*read_trec(corpora_directory), *_read_labelled_files(corpora_directory / "spamassassin", "*/*")]


def _read_list_corpora(corpora_directory: Path) -> Iterator[Example]:
    return _read_labelled_files(corpora_directory / "lists", "*/*am/*")


def read_large_corpora(corpora_directory: Path) -> list[tuple[str, Iterator[Example]]]:
    """Return the name and messages of each large corpus. Enron's get the blank line that mu requires."""
    enron = _read_labelled_files(corpora_directory / "enron-spam", "*/*am/*")
    return [
        ("trec06p", read_trec(corpora_directory)),
        ("SpamAssassin", _read_labelled_files(corpora_directory / "spamassassin", "*/*")),
        ("lists", _read_list_corpora(corpora_directory)),
        ("Enron", ((raw.replace(b"\n", b"\n\n", 1), is_spam) for raw, is_spam in enron)),
    ]


def _add_attachment(raw: bytes, rng: random.Random) -> bytes:
    """Return `raw` with a random attachment, or unchanged if it already has MIME content headers."""
    head, _, body = raw.partition(b"\n\n")
    if b"content-t" in head.lower():
        return raw
    data = base64.encodebytes(rng.randbytes(int(rng.lognormvariate(11, 1.2))))
    return (
        b'%b\nContent-Type: multipart/mixed; boundary="=part="\n\n--=part=\n\n%b\n--=part=\n'
        b'Content-Type: application/pdf; name="report.pdf"\nContent-Transfer-Encoding: base64\n\n'
        b"%b--=part=--\n"
    ) % (head, body, data)


def _mutate_words(raw: bytes, rng: random.Random) -> bytes:
    """Replace some body words of `raw` with random ones, so that the vocabulary keeps growing."""
    head, _, body = raw.partition(b"\n\n")
    words = body.split(b" ")
    for word_index in rng.sample(range(len(words)), int(len(words) * MUTATED_WORD_FRACTION)):
        if words[word_index].isalpha():
            words[word_index] = (b"%x" % int(2 ** rng.uniform(8, 30))).translate(_DIGITS_TO_LETTERS)
    return head + b"\n\n" + b" ".join(words)


_DIGITS_TO_LETTERS = bytes.maketrans(b"0123456789", b"oiuystrnlm")


def generate_messages(corpora_directory: Path, message_count: int, seed: int = 0) -> Iterator[Example]:
    """Yield `message_count` distinct messages from trec06p and SpamAssassin, then mutations of them.

    With a nonzero `seed`, all are mutated.
    """
    yield from _expand_examples(_read_base_corpora(corpora_directory), message_count, seed)


def generate_list_messages(corpora_directory: Path, message_count: int) -> Iterator[Example]:
    """Yield `message_count` distinct messages from the mailing-list corpora, then mutations of them."""
    yield from _expand_examples(list(_read_list_corpora(corpora_directory)), message_count, 0)


def _expand_examples(examples: list[Example], message_count: int, seed: int) -> Iterator[Example]:
    rng = random.Random(seed)
    rng.shuffle(examples)
    for index, (raw, is_spam) in zip(range(message_count), itertools.cycle(examples)):
        raw = _mutate_words(raw, rng) if seed or index >= len(examples) else raw
        raw = _add_attachment(raw, rng) if rng.random() < ATTACHMENT_PROBABILITY else raw
        yield b"Message-ID: <%d.%d@bench.example>\n%b" % (index, seed, raw), is_spam


def write_messages(format_name: MailFormat, output_path: Path, messages: Iterable[Example]) -> list[bool]:
    """Write `messages` as a mailbox at `output_path`, and return whether each is spam."""
    labels = []

    def iter_export_messages() -> Iterator[ExportMessage]:
        for index, (raw, is_spam) in enumerate(messages):
            labels.append(is_spam)
            yield ExportMessage(index, raw, "", 1_000_000_000 + index)

    write_mailbox(format_name, output_path, iter_export_messages())
    return labels


def write_inbox_and_junk(directory: Path, messages: Iterable[Example]) -> None:
    """Write `messages` to Inbox and Junk mboxes in `directory`, as a provider with random errors would."""
    rng = random.Random(0)
    filtered_examples = [
        (raw, is_spam != (rng.random() < (FALSE_NEGATIVE_RATE if is_spam else FALSE_POSITIVE_RATE)))
        for raw, is_spam in messages
    ]
    directory.mkdir()
    for name, in_junk in (("Inbox", False), ("Junk", True)):
        write_messages(
            "mbox", directory / name, (example for example in filtered_examples if example[1] == in_junk)
        )
