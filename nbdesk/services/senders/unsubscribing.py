"""Unsubscribing: the eligibility of a message, the choice of method, and sending and recording requests."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nbdesk.core.arrays import Int64s, Mask
from nbdesk.core.enums import FolderRole, Label, Verdict
from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.library.contents import UNSUBSCRIBED_KEY, UnsubscribeRequest
from nbdesk.library.library import Library
from nbdesk.library.maintenance.raw_batches import iter_raw_batches
from nbdesk.library.message_folders import MessageFolders
from nbdesk.library.parser_pool.message_metadata import is_discussion
from nbdesk.library.snapshot import Snapshot
from nbdesk.mail.authentication import get_top_auth_reports, get_top_auth_results
from nbdesk.mail.headers import make_sender_key
from nbdesk.mail.message import Message
from nbdesk.mail.parser import parse_message
from nbdesk.mail.unsubscribe_headers import (
    UnsubscribeMethod,
    find_one_click_method,
    get_unsubscribe_url,
    has_signed_headers,
    parse_unsubscribe_methods,
)
from nbdesk.network.unsubscribe_request import NetworkConfig, post_unsubscribe_request
from nbdesk.phishing.checks import AuthenticationOutcome
from nbdesk.phishing.facts import extract_phishing_facts
from nbdesk.phishing.servers import TrustedServers
from nbdesk.records.messages import MessageSummary
from nbdesk.services.reading import message_loading
from nbdesk.storage import settings

_ADDRESS_CONFIRMATION_TEXT = "Unsubscribing would only confirm your address."


class UnsubscribeRejectedError(UserError):
    """No unsubscribe method may be used for this message."""


@dataclass(frozen=True)
class UnsubscribePlan:
    """The permitted unsubscribe methods of one message, or the reason why there are none."""

    summary: MessageSummary
    methods: Sequence[UnsubscribeMethod] = ()
    """The preferred method, followed by the fallbacks."""
    rejection_reason: str = ""
    """The message of the error that left `methods` empty."""
    is_discussion: bool = False


def get_sender_key(summary: MessageSummary) -> str:
    """Return the key under which the sender or list of `summary` is grouped."""
    return make_sender_key(summary.sender_address, summary.list_id)


def get_requests(library: Library) -> Mapping[str, UnsubscribeRequest]:
    """Return the latest unsubscribe request for each sender key."""
    return library.snapshot.contents.unsubscribe_requests


@lru_cache(maxsize=1)
def _mask_junk(message_folders: MessageFolders) -> Mask:
    """Return a mask of the messages with a location in Junk, even a deleted one or one of several copies."""
    return message_folders.message_rows.mask_in_folders(message_folders.find_folder_ids(FolderRole.JUNK))


def _mask_spam(snapshot: Snapshot, rows: slice) -> Mask:
    classes = snapshot.labels.classes[rows]
    is_suspected = (snapshot.verdicts[rows] == Verdict.SPAM) | _mask_junk(snapshot.message_folders)[rows]
    mask: Mask = (classes == Label.SPAM) | (is_suspected & (classes != Label.HAM))
    return mask


def mask_eligible(snapshot: Snapshot, rows: slice = slice(None)) -> Mask:
    """Return a mask over `rows` of the messages that are not spam and have no warning."""
    return ~(_mask_spam(snapshot, rows) | snapshot.has_warning[rows])


def _check_eligibility(snapshot: Snapshot, message_id: int, message: Message) -> None:
    """Raise `UnsubscribeRejectedError` if `message` is ineligible. It is classified if it has no score."""
    if (row := snapshot.message_rows.find_row(message_id)) is None:
        raise UnsubscribeRejectedError("This message is no longer in the library.")
    if snapshot.has_warning[row] or snapshot.compute_warnings(message):
        raise UnsubscribeRejectedError(f"This mail is suspicious. {_ADDRESS_CONFIRMATION_TEXT}")
    is_spam = _mask_spam(snapshot, slice(row, row + 1))[0]
    if snapshot.classifier and snapshot.is_unlabelled[row] and np.isnan(snapshot.scores[row]):
        is_spam |= snapshot.classifier.classify_message(message).verdict == Verdict.SPAM
    if is_spam:
        raise UnsubscribeRejectedError(f"This mail counts as spam. {_ADDRESS_CONFIRMATION_TEXT}")
    if not parse_unsubscribe_methods(message):
        raise UnsubscribeRejectedError("This mail gives no address for unsubscribing.")


def _is_signature_confirmed(message: Message, servers: TrustedServers) -> bool:
    """Return whether a trusted server confirmed a signature on the unsubscribe headers of `message`.

    Trust is decided as in the sender check, with the signature outcome substituted for the sender outcome.
    """
    if not (reports := get_top_auth_reports(message)):
        return False
    rows = extract_phishing_facts([message]).rows
    for name, results in (("first_outcome", reports[0].results), ("outcome", get_top_auth_results(message))):
        rows[name] = (
            AuthenticationOutcome.CONFIRMED
            if has_signed_headers(message, results)
            else AuthenticationOutcome.UNCHECKED
        )
    return bool(servers.get_outcomes(rows)[0] == AuthenticationOutcome.CONFIRMED)


def build_plan(library: Library, message_id: int) -> UnsubscribePlan:
    """Return the unsubscribe plan for `message_id`, without network access."""
    loaded = message_loading.load_message(library, message_id)
    snapshot, message = library.refresh_snapshot(), loaded.message
    try:
        _check_eligibility(snapshot, message_id, message)
    except UnsubscribeRejectedError as error:
        return UnsubscribePlan(loaded.summary, rejection_reason=str(error))
    one_click_method, methods = find_one_click_method(message), parse_unsubscribe_methods(message)
    if one_click_method and _is_signature_confirmed(message, snapshot.training_result.known_senders.servers):
        methods.insert(0, one_click_method)
    return UnsubscribePlan(loaded.summary, methods, is_discussion=is_discussion(message))


def build_plans(library: Library, message_ids: Sequence[int], progress: Progress) -> list[UnsubscribePlan]:
    """Return a plan for each of `message_ids` that exists. A `UserError` becomes its `rejection_reason`."""
    plans = []
    for summary in map(message_loading.load_summaries(library, message_ids).get, message_ids):
        progress.check_cancelled()
        if summary:
            try:
                plans.append(build_plan(library, summary.id))
            except UserError as error:
                plans.append(UnsubscribePlan(summary, rejection_reason=str(error)))
    return plans


def load_unsubscribe_urls(library: Library, message_ids: Int64s) -> dict[int, str | None]:
    """Return the unsubscribe URL, or None, by message id. Zeros in `message_ids` are skipped."""
    return {
        message_id: get_unsubscribe_url(parse_message(raw))
        for _, raw_messages in iter_raw_batches(library, np.sort(message_ids[message_ids > 0]))
        for message_id, raw in raw_messages.items()
    }


def revalidate_method(library: Library, summary: MessageSummary, method: UnsubscribeMethod) -> None:
    """Raise `UnsubscribeRejectedError` unless `method` is still permitted for `summary`.

    Labels and verdicts can change while the user reads the confirmation.
    """
    plan = build_plan(library, summary.id)
    if method not in plan.methods:
        raise UnsubscribeRejectedError(
            plan.rejection_reason or "The sender's signature is no longer confirmed."
        )


def send_request(
    library: Library,
    summary: MessageSummary,
    method: UnsubscribeMethod,
    network: NetworkConfig,
    progress: Progress,
) -> None:
    """Revalidate `method`, then send its one-click request for `summary`."""
    revalidate_method(library, summary, method)
    post_unsubscribe_request(method.url, network, progress.check_cancelled)


def record_request(library: Library, summary: MessageSummary, *, is_confirmed: bool) -> None:
    """Store the current time as that of the latest unsubscribe request to the sender of `summary`."""
    if key := get_sender_key(summary):
        with library.write_and_refresh() as connection:
            request = UnsubscribeRequest(int(time.time()), is_confirmed)
            settings.write_setting(
                connection,
                UNSUBSCRIBED_KEY,
                settings.read_setting(connection, UNSUBSCRIBED_KEY, {}) | {key: request},
            )
