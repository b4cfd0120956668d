"""`nbdesk sync`: a line for each watched source and account."""

import io
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict

from nbdesk.cli import output
from nbdesk.cli.prompts import prompt_password
from nbdesk.core import crash_log
from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.core.text import sanitize_line
from nbdesk.library.library import Library
from nbdesk.presentation.move_text import format_interrupted_move
from nbdesk.presentation.sync_text import format_sync_result
from nbdesk.services.accounts.credentials import CredentialsRequiredError, CredentialStore
from nbdesk.services.moves import keep_clean
from nbdesk.services.moves.keep_clean import MoveRateExceededError
from nbdesk.services.sync import headless_sync, sync_pass
from nbdesk.services.sync.scheduler import is_authentication_error
from nbdesk.services.sync.sync_pass import SyncResult

NO_SOURCES_TEXT = "Nothing is watched, and there is no account. Use import --watch, or account add."


def sync_once(library: Library, as_json: bool, progress: Progress) -> Iterator[str]:
    """Sync each live source once and yield its line. Raise `UserError` at the end if any failed."""
    sources, credentials, error_texts = (
        sync_pass.list_live_sources(library),
        _collect_credentials(library),
        list[str](),
    )
    if library.snapshot.contents.keep_clean_sources and not keep_clean.load_saved_classifier(library):
        _train_classifier(library, progress)
    for result in sync_pass.sync_sources(library, sources, credentials, progress):
        if as_json or result.import_summary.found or not result.failure:
            yield _report_result(result, as_json)
        if result.failure:
            error_texts.append(_format_failure(result))
    if library.snapshot.contents.keep_clean_sources:
        _train_classifier(library, progress)
    for error_text in error_texts[:-1]:
        output.print_warning(error_text)
    if error_texts:
        raise UserError(error_texts[-1])


def _train_classifier(library: Library, progress: Progress) -> None:
    from nbdesk.services.training.service import TrainingService

    TrainingService(library).train_and_save(progress)


def sync_continuously(library: Library, as_json: bool, progress: Progress) -> Iterator[str]:
    """Sync until cancelled, which is not a failure. Yield each source's first result and later changes."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    reported_source_ids: set[int] = set()
    for event in headless_sync.run_sync_loop(library, _collect_credentials(library), progress):
        if isinstance(event, Exception):
            output.print_warning(
                str(event) if isinstance(event, UserError) else crash_log.report_crash(event)
            )
            continue
        result = event.result
        is_first = not result.failure and result.source.id not in reported_source_ids
        if (result.has_changes or is_first or (as_json and event.new_failure)) and not progress.is_cancelled:
            reported_source_ids.add(result.source.id)
            yield _report_result(result, as_json)
        if event.new_failure:
            output.print_warning(_format_failure(result))


def _collect_credentials(library: Library) -> CredentialStore:
    """Return a credential store, prompting on a terminal for each account password that it lacks."""
    sources, credentials = sync_pass.list_live_sources(library), CredentialStore()
    if not sources:
        output.print_warning(NO_SOURCES_TEXT)
    for account in (source.imap.account for source in sources if source.is_account):
        if (
            sys.stdin.isatty()
            and not account.oauth
            and credentials.needs_secret(account)
            and (password := prompt_password(account))
        ):
            credentials.set_unverified_secret(account, password)
    return credentials


def _report_result(result: SyncResult, as_json: bool) -> str:
    """Return the output line for `result`, after warning about any interrupted move."""
    if result.interrupted_move:
        output.print_warning(format_interrupted_move(result.interrupted_move))
    return json.dumps(_build_record(result)) if as_json else sanitize_line(format_sync_result(result))


def _format_failure(result: SyncResult) -> str:
    if result.failure and is_authentication_error(result.failure) and result.source.imap.account.oauth:
        return f"{result.failure} Run account add again, or sign in in the window."
    if isinstance(result.failure, CredentialsRequiredError):
        return f"{result.failure} No keyring holds it, so run nbdesk sync in a terminal."
    if isinstance(result.failure, MoveRateExceededError):
        return f"{result.failure} Look at it in the window, or run account add with --keep-clean again."
    return f"{result.source.name}: {result.failure}"


def _build_record(result: SyncResult) -> dict[str, object]:
    counts = {name: number for name, number in asdict(result.import_summary).items() if name != "finished"}
    return {
        "source": result.source.name,
        "path": result.source.path,
        "found": result.import_summary.found,
        **counts,
        "waiting": result.deferred_file_count,
        "moved": result.junked_count,
        "filed": result.routed_count,
        "learned": result.learned_move_count,
        "lacking": result.missing_count + result.postponed_count,
        "error": result.failure and str(result.failure),
    }
