"""No change to a watched file loses a stored message or transfers a label to different text."""

import os
import tempfile
from itertools import count
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.library.library import Library
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from nbdesk.services.labels import labelling
from nbdesk.storage import messages
from tests.support.mail_builders import get_labels_by_id, write_mbox
from tests.support.sync_helpers import (
    MBOX_SEPARATOR,
    append_bytes,
    append_to_mbox,
    read_raw_messages,
    sync_all_sources,
)

HEADERS = b"From: ann@example.org\nSubject: Plans\nMessage-ID: <same@example.org>\n\n"
TEXTS = [b"See you", b"See you soon", b"See you\nat noon", b"See you\n\nat noon", b"Win cash now"]
"""Every message has the same headers, and most texts share a prefix with another."""
SHORT_MESSAGE, LONG_MESSAGE = HEADERS + b"See you\n", HEADERS + b"See you\n\nat noon\n"
_old_timestamps = count(1_000_000_000)


def build_files(file_format, text_indices):
    """Return the content, by relative path, of the `file_format` files that hold `text_indices`."""
    raws = [HEADERS + TEXTS[text_index] + b"\n" for text_index in text_indices]
    if file_format == "mbox":
        return {"Inbox": b"".join(MBOX_SEPARATOR + raw + b"\n" for raw in raws)}
    if file_format == "csv":
        return {
            "data.csv": b"label,text\n"
            + b"".join(b'ham,"%s"\n' % TEXTS[text_index] for text_index in text_indices)
        }
    name_template = "{}.eml" if file_format == "files" else "cur/170000000{}.a.host:2,S"
    return {name_template.format(position): raw for position, raw in enumerate(raws)}


def write_files(directory, previous_files, current_files):
    """Apply the difference between two file sets, with old mtimes so that no message is deferred."""
    for name in previous_files.keys() - current_files.keys():
        (directory / name).unlink()
    for name, content in current_files.items():
        if content != previous_files.get(name):
            (directory / name).parent.mkdir(exist_ok=True)
            (directory / name).write_bytes(content)
            os.utime(directory / name, (next(_old_timestamps),) * 2)


def read_stored_messages(library):
    """Return (raw bytes, label) by message id."""
    labels = get_labels_by_id(library)
    with library.read() as connection:
        raws = messages.read_raw_messages(connection, library.snapshot.ids)
    return {message_id: (raw, labels.get(message_id, (Label.NONE,))[0]) for message_id, raw in raws.items()}


text_index_strategy = st.integers(0, len(TEXTS) - 1)
change_strategy = st.one_of(
    st.tuples(st.just("append"), text_index_strategy),
    st.tuples(st.just("delete"), st.integers(-1, 2)),
    st.tuples(st.just("truncate"), st.integers(1, 30)),
    st.tuples(st.just("compact"), st.none()),
    st.tuples(st.just("rewrite"), st.lists(text_index_strategy, max_size=3)),
)


@pytest.mark.parametrize("file_format", ["mbox", "csv", "files", "maildir"])
@settings(max_examples=20)
@given(
    text_indices=st.lists(text_index_strategy, min_size=1, max_size=3),
    steps=st.lists(change_strategy, min_size=2, max_size=5),
)
@example(text_indices=[4, 1, 0], steps=[("delete", -1)])
@example(text_indices=[0], steps=[("delete", 0), ("append", 2)])
@example(text_indices=[4, 3], steps=[("truncate", 9), ("append", 0)])
@example(text_indices=[1, 4], steps=[("rewrite", [4, 2]), ("rewrite", [0]), ("truncate", 4)])
def test_file_changes_preserve_messages_and_labels(file_format, text_indices, steps):
    with tempfile.TemporaryDirectory() as name, Library(Path(name) / "test.nbdesk") as library:
        (directory := Path(name) / "mail").mkdir()
        write_files(directory, {}, files := build_files(file_format, text_indices))
        import_paths(library, [directory], ImportOptions(watch=True))
        for change, value in steps:
            for message_id, (_, label) in read_stored_messages(library).items():
                if label == Label.NONE:
                    labelling.set_labels(library, [message_id], Label.SPAM if message_id % 2 else Label.HAM)
            previous_messages, old_files = read_stored_messages(library), files
            if change == "append":
                text_indices = [*text_indices, value]
            elif change == "delete" and text_indices:
                text_indices = [
                    text_index
                    for position, text_index in enumerate(text_indices)
                    if position != value % len(text_indices)
                ]
            elif change == "compact":
                text_indices = list(dict.fromkeys(text_indices[1:]))
            elif change == "rewrite":
                text_indices = value
            files = build_files(file_format, text_indices)
            if change == "truncate" and files:
                files[max(files)] = files[max(files)][:-value]
            write_files(directory, old_files, files)
            assert sync_all_sources(library)[0].failure is None

            current_messages = read_stored_messages(library)
            assert all(
                current_messages[message_id] == previous_messages[message_id]
                for message_id in previous_messages.keys() & current_messages.keys()
            )
            removed_messages = [
                previous_messages[message_id]
                for message_id in previous_messages.keys() - current_messages.keys()
            ]
            replacements = [
                current_messages[message_id]
                for message_id in current_messages.keys() - previous_messages.keys()
                if current_messages[message_id][1] != Label.NONE
            ]
            grown_names = [
                file_name
                for file_name, old_content in old_files.items()
                if files.get(file_name, old_content) != old_content
                and files[file_name].startswith(old_content)
            ]
            assert len(replacements) <= len(removed_messages) <= len(grown_names)
            for raw, label in removed_messages:
                # A truncation may fall inside the next separator.
                text = raw.partition(b"\n\nF")[0].rstrip()
                assert any(
                    replacement_raw.startswith(text) and replacement_label == label
                    for replacement_raw, replacement_label in replacements
                )


def watch_and_label_last(library, path):
    """Import `path` as a watched source, and label its last message spam."""
    import_paths(library, [path], ImportOptions(watch=True))
    labelling.set_labels(library, [library.snapshot.ids[-1]], Label.SPAM)


def test_deleted_csv_row_keeps_message_and_label(library, tmp_path):
    rows = ["text\n", "Lunch at noon\n", "See you soon\n", "Win cash now\n"]
    (csv_path := tmp_path / "data.csv").write_text("".join(rows))
    watch_and_label_last(library, csv_path)
    labelling.set_labels(library, [1, 2], Label.HAM)
    csv_path.write_text("".join(rows[:-1]))
    sync_all_sources(library)
    assert get_labels_by_id(library) == {
        1: (Label.HAM, LabelOrigin.PERSON),
        2: (Label.HAM, LabelOrigin.PERSON),
        3: (Label.SPAM, LabelOrigin.PERSON),
    }


@pytest.mark.parametrize(
    ("name", "prefix", "suffix"),
    [
        ("data.csv", b"text\nLunch at noon\nWin ca", b"sh now\n"),
        ("one.eml", HEADERS + b"Win ca", b"sh now\n"),
    ],
)
def test_extended_row_or_file_replaces_truncated_message(library, tmp_path, name, prefix, suffix):
    (path := tmp_path / name).write_bytes(prefix)
    watch_and_label_last(library, path)
    message_count = len(read_raw_messages(library))
    append_bytes(path, suffix)
    sync_all_sources(library)
    assert len(read_raw_messages(library)) == message_count
    assert read_raw_messages(library)[-1].endswith(b"Win cash now\n")
    assert get_labels_by_id(library) == {message_count + 1: (Label.SPAM, LabelOrigin.PERSON)}


def test_longer_message_at_same_offset_does_not_replace_short_one(library, tmp_path):
    watch_and_label_last(library, path := write_mbox(tmp_path / "Inbox", [SHORT_MESSAGE]))
    write_mbox(path, [longer_message := SHORT_MESSAGE + b"at noon\n"])
    sync_all_sources(library)
    assert (read_raw_messages(library), get_labels_by_id(library)) == (
        [SHORT_MESSAGE, longer_message],
        {1: (Label.SPAM, LabelOrigin.PERSON)},
    )


def test_complete_message_with_own_label_replaces_nothing(library, tmp_path):
    watch_and_label_last(library, path := write_mbox(tmp_path / "Inbox", [LONG_MESSAGE, SHORT_MESSAGE]))
    labelling.set_labels(library, [1], Label.HAM)
    append_bytes(path, b"at noon\n\n")
    sync_all_sources(library)
    assert get_labels_by_id(library) == {
        1: (Label.HAM, LabelOrigin.PERSON),
        2: (Label.SPAM, LabelOrigin.PERSON),
    }


@pytest.mark.parametrize("duplicate_location", ["later in the file", "another source", "a.eml", "z.eml"])
@pytest.mark.parametrize("syncs_between", [False, True])
def test_message_complete_elsewhere_is_never_replaced(library, tmp_path, duplicate_location, syncs_between):
    path = tmp_path / "mail" / ("m.eml" if duplicate_location.endswith(".eml") else "Inbox")
    path.parent.mkdir()
    path.write_bytes(
        SHORT_MESSAGE + b"\n"
        if duplicate_location.endswith(".eml")
        else MBOX_SEPARATOR + SHORT_MESSAGE + b"\n"
    )
    watch_and_label_last(library, path.parent)
    if duplicate_location == "another source":
        import_paths(library, [write_mbox(tmp_path / "Other", [SHORT_MESSAGE])])
    elif duplicate_location.endswith(".eml"):
        path.with_name(duplicate_location).write_bytes(SHORT_MESSAGE)
    if syncs_between:
        sync_all_sources(library)
    append_bytes(path, b"at noon\n\n")
    if duplicate_location == "later in the file":
        append_to_mbox(path, SHORT_MESSAGE)
    sync_all_sources(library)
    assert (len(read_raw_messages(library)), get_labels_by_id(library)) == (
        2,
        {1: (Label.SPAM, LabelOrigin.PERSON)},
    )
