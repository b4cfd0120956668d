"""Evaluation of search queries to masks over a snapshot."""

import logging
from collections.abc import Callable, Collection

import numpy as np

from nbdesk.core.arrays import Mask
from nbdesk.core.enums import LABELS_BY_NAME, FolderRole, Label, LabelOrigin, Verdict
from nbdesk.core.progress import Progress
from nbdesk.core.text import sanitize_line
from nbdesk.features.language import separate_unspaced_characters
from nbdesk.library.library import Library
from nbdesk.library.maintenance.search_index import update_search_index
from nbdesk.library.snapshot import Snapshot
from nbdesk.mailboxes.folders.role_inference import get_role_by_name
from nbdesk.records.messages import NO_DATE
from nbdesk.services.search.query_parser import (
    IncompleteQueryError,
    InvalidQueryError,
    QueryTerm,
    parse_date_candidates,
    parse_query,
    validate_text_term,
)
from nbdesk.storage import full_text, messages

logger = logging.getLogger(__name__)

MIN_PREFIX_LENGTH = 3
MAX_SUGGESTED_FOLDER_COUNT = 12
_TEXT_FIELDS: dict[str, full_text.SearchField | None] = {
    "": None,
    "from": "sender",
    "to": "recipients",
    "subject": "subject",
}
_STATE_CONDITIONS: dict[str, Callable[[Snapshot], Mask]] = {
    "spam": lambda snapshot: (snapshot.labels.classes == Label.SPAM) | snapshot.mask_predicted(Verdict.SPAM),
    "ham": lambda snapshot: (snapshot.labels.classes == Label.HAM) | snapshot.mask_predicted(Verdict.HAM),
    "unsure": lambda snapshot: snapshot.mask_predicted(Verdict.UNSURE),
    "labelled": lambda snapshot: ~snapshot.is_unlabelled,
    "unlabelled": lambda snapshot: snapshot.is_unlabelled,
    "accepted": lambda snapshot: snapshot.labels.origin == LabelOrigin.ACCEPTED,
    "doubtful": lambda snapshot: snapshot.message_rows.mask_ids(snapshot.suspected_label_error_ids),
    "misfiled": lambda snapshot: snapshot.is_misfiled,
    "suspicious": lambda snapshot: snapshot.has_warning,
}


_Condition = Callable[[Snapshot], Mask]


def find_query_error(library: Library, query: str) -> InvalidQueryError | None:
    """Return the error in `query`, or None if it is valid. This reads no messages and writes nothing."""
    try:
        _compile_query(library, query, Progress())
    except InvalidQueryError as error:
        return error
    return None


def match_query(
    library: Library, snapshot: Snapshot, query: str, progress: Progress | None = None
) -> tuple[Mask, str]:
    """Return a mask of the messages in `snapshot` that match `query`, and an error message or "".

    An invalid query matches nothing.
    """
    mask = np.ones(len(snapshot.ids), bool)
    try:
        conditions = _compile_query(library, query, progress or Progress())
    except InvalidQueryError as error:
        return ~mask, str(error)
    for condition, is_negated in conditions:
        mask &= condition(snapshot) != is_negated
    return mask, ""


def _compile_query(library: Library, query: str, progress: Progress) -> list[tuple[_Condition, bool]]:
    """Return the condition of each term in `query`, and whether it is negated."""
    return [(_compile_term(library, term, progress), term.is_negated) for term in parse_query(query)]


def _compile_term(library: Library, term: QueryTerm, progress: Progress) -> _Condition:
    value = term.value.casefold()
    if term.field in _TEXT_FIELDS:
        validate_text_term(term)
        return lambda snapshot: _match_text(library, snapshot, term, progress)
    if term.field == "is":
        if condition := _STATE_CONDITIONS.get(value.replace("labeled", "labelled")):
            return condition
        raise _create_value_error(term, _STATE_CONDITIONS)
    if term.field == "label":
        return _compile_label_term(library, term)
    if term.field == "in":
        return _compile_folder_term(library, term)
    if term.field == "has":
        if value not in ("attachment", "attachments"):
            raise _create_value_error(term, ["attachment"])
        return lambda snapshot: _match_attachments(library, snapshot)
    return _compile_date_term(term)


def _create_value_error(term: QueryTerm, valid_values: Collection[str]) -> InvalidQueryError:
    choices = f"{'one of ' * (len(valid_values) > 1)}{', '.join(valid_values)}"
    reason = f"After {term.field}: comes {choices}, not “{sanitize_line(term.value, 40)}”."
    is_prefix = any(name.startswith(term.value.casefold()) for name in valid_values)
    return IncompleteQueryError(reason) if is_prefix else InvalidQueryError(reason)


def _match_attachments(library: Library, snapshot: Snapshot) -> Mask:
    with library.read() as connection:
        return snapshot.message_rows.mask_ids(messages.find_ids_with_attachments(connection))


def _match_text(library: Library, snapshot: Snapshot, term: QueryTerm, progress: Progress) -> Mask:
    """Return a mask of the messages that contain `term`. A corrupt search index is rebuilt once."""
    is_prefix = not term.is_quoted and len(term.value) >= MIN_PREFIX_LENGTH
    phrase = full_text.Phrase(separate_unspaced_characters(term.value), _TEXT_FIELDS[term.field], is_prefix)

    def search_index(is_corrupt: bool) -> Mask:
        update_search_index(library, progress, is_corrupt=is_corrupt)
        with library.read() as connection:
            return snapshot.message_rows.mask_ids(full_text.search_phrase(connection, phrase))

    try:
        return search_index(is_corrupt=False)
    except full_text.CorruptIndexError:
        logger.warning("The search index is corrupt; rebuilding it")
        return search_index(is_corrupt=True)


def _compile_label_term(library: Library, term: QueryTerm) -> _Condition:
    name = term.value.casefold()
    category_ids = {
        category_name.casefold(): id_ for id_, category_name in library.snapshot.contents.categories.items()
    }
    if name in LABELS_BY_NAME:
        return lambda snapshot: snapshot.labels.classes == LABELS_BY_NAME[name]
    if name in category_ids:
        return lambda snapshot: snapshot.labels.label == category_ids[name]
    raise _create_value_error(term, [*LABELS_BY_NAME, *category_ids])


def _compile_folder_term(library: Library, term: QueryTerm) -> _Condition:
    """Match a folder and its subfolders by name, or a role's folders by the role's name in any language."""
    message_folders, name = library.snapshot.message_folders, term.value.casefold().strip("/")
    folder_ids = [
        id_ for id_, folder in message_folders.folders.items() if f"/{name}/" in f"/{folder.path.casefold()}/"
    ]
    role = get_role_by_name(name)
    if role != FolderRole.NONE and message_folders.has_roles:
        # A subfolder such as Inbox/Receipts does not have the Inbox role.
        folder_ids = message_folders.find_folder_ids(role) or folder_ids
    elif not folder_ids:
        names = sorted(
            {sanitize_line(folder.path, 30).casefold() for folder in message_folders.folders.values()}
        )
        raise _create_value_error(term, names[:MAX_SUGGESTED_FOLDER_COUNT] or ["the name of a folder"])
    return lambda snapshot: snapshot.message_rows.mask_present_in_folders(folder_ids)


def _compile_date_term(term: QueryTerm) -> _Condition:
    timestamps = parse_date_candidates(term.value)
    if len(timestamps) != 1:
        reason = "could be day/month or month/day" if timestamps else "is not a date"
        raise InvalidQueryError(
            f"“{sanitize_line(term.value, 40)}” {reason}. "
            f"Write the year first, as in {term.field}:2026-01-31."
        )
    midnight = timestamps.pop()

    def match_dates(snapshot: Snapshot) -> Mask:
        dates = snapshot.message_rows.messages.dates
        mask: Mask = dates >= midnight if term.field == "after" else (dates < midnight) & (dates != NO_DATE)
        return mask

    return match_dates
