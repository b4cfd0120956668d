"""`nbdesk account add`: log in, fetch messages, and optionally turn on Keep it clean."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from nbdesk.cli import output, prompts
from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.core.text import format_count, sanitize_line
from nbdesk.library.library import Library
from nbdesk.network.auth import password_command
from nbdesk.network.auth.oauth import make_oauth_account
from nbdesk.network.auth.oauth_clients import OAuthClient
from nbdesk.network.auth.providers import find_provider_by_host
from nbdesk.network.imap.account import Account
from nbdesk.network.imap.default_folders import select_default_folders
from nbdesk.network.imap.server_folders import find_junk_folder
from nbdesk.presentation.keep_clean_text import format_keep_clean_preview
from nbdesk.presentation.sync_text import format_sync_result
from nbdesk.records.source_settings import AccountSettings
from nbdesk.records.sources import Source
from nbdesk.services.accounts import account_registry
from nbdesk.services.accounts.credentials import CredentialStore, sign_in_from_terminal
from nbdesk.services.moves import keep_clean_setup
from nbdesk.services.moves.keep_clean import MoveRateExceededError
from nbdesk.services.reading.message_loading import load_summaries
from nbdesk.services.sync import sync_pass
from nbdesk.services.training.service import TrainingService

MAX_EXAMPLE_COUNT = 10
TLS_PORT, STARTTLS_PORT = 993, 143
PASSWORD_NOT_SAVED_TEXT = (
    "No keyring took the password, so sync will ask for it. To run unattended, give --password-command."
)


def add_account(library: Library, arguments: Namespace, progress: Progress) -> Iterator[str]:
    """Add or update the account in `arguments`, sync it, and yield the output lines."""
    credentials = CredentialStore()
    account, password = _log_in(arguments, credentials, progress)
    folders = credentials.verify_login(account, progress.check_cancelled)
    junk_folder = find_junk_folder(folders)
    account_settings = AccountSettings(
        account, select_default_folders(folders), junk_folder.name if junk_folder else None
    )
    if existing_source := account_registry.find_account_source(library, account):
        account_settings = replace(existing_source.imap, account=account)
    source = account_registry.save_account(
        library, replace(account_settings, since=arguments.since or account_settings.since), existing_source
    )
    if not credentials.save_secret(account, password):
        output.print_warning(PASSWORD_NOT_SAVED_TEXT)
    (sync_result,) = sync_pass.sync_sources(library, [source], credentials, progress)
    yield sanitize_line(format_sync_result(sync_result))
    if sync_result.failure and not (
        arguments.keep_clean and isinstance(sync_result.failure, MoveRateExceededError)
    ):
        raise UserError(f"{source.name} was added, but: {sync_result.failure}")
    if arguments.keep_clean:
        yield from _enable_keep_clean(
            library, account_registry.find_source(library, source.id) or source, arguments.yes, progress
        )


def _log_in(arguments: Namespace, credentials: CredentialStore, progress: Progress) -> tuple[Account, str]:
    """Return the account in `arguments` and its password or OAuth grant, which `credentials` also gets."""
    provider = find_provider_by_host(arguments.host)
    if provider and provider.oauth_service_key and (arguments.client_id or not provider.accepts_passwords):
        account = make_oauth_account(provider.oauth_service_key, arguments.user)
        client = OAuthClient(arguments.client_id, arguments.client_secret) if arguments.client_id else None
        return account, sign_in_from_terminal(
            credentials, account, partial(print, file=sys.stderr), progress.check_cancelled, client
        )
    if arguments.client_id:
        raise UserError("--client-id is for the servers of Microsoft and Google only.")
    ca_file = arguments.ca_file and arguments.ca_file.expanduser().absolute()
    port = arguments.port or (STARTTLS_PORT if arguments.starttls else TLS_PORT)
    use_starttls, command = arguments.starttls or port == STARTTLS_PORT, arguments.password_command
    account = Account(arguments.host, arguments.user, port, use_starttls, ca_file, password_command=command)
    password_command.approve_command(account)
    if command:
        return account, ""
    if not (
        password := (sys.stdin.isatty() and prompts.prompt_password(account))
        or credentials.get_secret(account)
    ):
        raise UserError("A password is needed. Type it at a terminal, or give --password-command.")
    credentials.set_unverified_secret(account, password)
    return account, password


def _enable_keep_clean(
    library: Library, source: Source, is_confirmed: bool, progress: Progress
) -> Iterator[str]:
    """Yield the preview for `source`, then turn Keep it clean on if `is_confirmed` or the user confirms."""
    preview = keep_clean_setup.compute_preview(
        library, TrainingService(library).train_and_save(progress), source
    )
    yield f"Keep it clean moves new spam to Junk. {format_keep_clean_preview(preview)}"
    if pending_ids := keep_clean_setup.find_pending_spam(library, source, progress, include_old=False):
        yield from _format_examples(
            library,
            pending_ids,
            f"It will also move {format_count(len(pending_ids), 'message')} that it held back, such as:",
        )
    if is_confirmed or prompts.prompt_confirmation("Turn it on?"):
        keep_clean_setup.set_state(library, source.id, preview.state, progress, pending_ids)
        yield "Keep it clean is on. It works while the window, the tray icon or nbdesk sync --follow runs."
    else:
        yield "Keep it clean was not turned on."


def _format_examples(library: Library, ids: list[int], title: str) -> Iterator[str]:
    summaries = load_summaries(library, ids[:MAX_EXAMPLE_COUNT])
    if summaries:
        yield title
    for message_id in ids[:MAX_EXAMPLE_COUNT]:
        yield sanitize_line(
            f"  {message_id}  {summaries[message_id].sender_address}  {summaries[message_id].subject}", 100
        )
