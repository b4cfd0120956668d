"""Command handlers. Each takes the library, the parsed arguments and a `Progress`, and yields output lines.

A handler imports the modules that only it needs when it runs, which keeps start-up fast.
"""

import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import numpy as np

from nbdesk.cli import output
from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import LABELS_BY_NAME
from nbdesk.core.errors import UserError
from nbdesk.core.progress import CancelledError, Progress
from nbdesk.core.text import format_count, sanitize_line
from nbdesk.library.library import Library
from nbdesk.library.snapshot import Snapshot
from nbdesk.presentation.export_text import format_export_counts
from nbdesk.presentation.history_text import format_change
from nbdesk.presentation.import_text import format_import_summary, format_issue_location
from nbdesk.presentation.model_text import format_missing_labels, format_model_summary
from nbdesk.services.labels import history, labelling
from nbdesk.services.review.review_progress import can_train, compute_review_progress

if TYPE_CHECKING:
    from nbdesk.services.training.service import TrainingService

OutputLines = Iterator[str]
MAX_PRINTED_ISSUE_COUNT = 20


def _find_matching_ids(library: Library, snapshot: Snapshot, query: str) -> Int64s:
    """Return the ids of the messages that match `query`. Warn if it is invalid."""
    from nbdesk.services.search.query_execution import match_query

    mask, error_text = match_query(library, snapshot, query)
    if error_text:
        output.print_warning(f"Nothing matches. {error_text}")
    return snapshot.ids[mask]


def _require_valid_query(library: Library, query: str, consequence_text: str) -> None:
    from nbdesk.services.search.query_execution import find_query_error

    if error := find_query_error(library, query):
        raise UserError(f"{error} {consequence_text}")


def _create_training_service(library: Library) -> TrainingService:
    from nbdesk.services.training.service import TrainingService

    return TrainingService(library)


def _train_if_possible(library: Library, progress: Progress) -> Snapshot:
    """Return a snapshot with a current model, or without one if none can be trained yet."""
    return (
        _create_training_service(library).train_and_save(progress)
        if can_train(library.snapshot)
        else library.snapshot
    )


def _require_model(library: Library, progress: Progress) -> Snapshot:
    """Return a snapshot with a current model. Raise `UserError` if labels are missing."""
    snapshot = _train_if_possible(library, progress)
    if missing_labels_text := format_missing_labels(snapshot):
        raise UserError(f"{missing_labels_text}.")
    return snapshot


def run_import(library: Library, arguments: Namespace, progress: Progress) -> OutputLines:
    """Import `arguments.paths`, yield the counts, and warn about failures."""
    from nbdesk.services.importing import file_import

    plans = file_import.plan_import(library, arguments.paths, progress)
    date_orders = {
        str(path.expanduser().resolve()): arguments.dates for path in arguments.paths if arguments.dates
    }
    choices = file_import.ImportOptions(arguments.label, watch=arguments.watch, date_orders=date_orders)
    if choices.watch and any(import_plan.is_loose for import_plan in plans):
        raise UserError("So many single files cannot be watched. Name their folder. Nothing was imported.")
    outcome = file_import.run_import(library, plans, choices, progress)
    summary = outcome.summary
    if not summary.finished:
        raise CancelledError
    counts = {
        name: getattr(summary, name) for name in ("found", "imported", "duplicates", "skipped", "failed")
    }
    yield json.dumps(counts) if arguments.json else format_import_summary(summary)
    has_no_messages = not summary.imported + summary.duplicates
    if summary.failed or has_no_messages:
        issues = [
            issue
            for issue in file_import.list_import_issues(library, outcome.source_ids)
            if issue.is_failure or has_no_messages
        ]
        for issue in issues[:MAX_PRINTED_ISSUE_COUNT]:
            output.print_warning(f"{format_issue_location(issue)}: {issue.reason}")
        if len(issues) > MAX_PRINTED_ISSUE_COUNT:
            output.print_warning(
                f"{len(issues) - MAX_PRINTED_ISSUE_COUNT:,} more are in the receipt, in the window."
            )
    if summary.failed and has_no_messages:
        raise UserError("Nothing could be imported.")


def run_sync(library: Library, arguments: Namespace, progress: Progress) -> OutputLines:
    """Sync all watched sources and accounts: once, or until stopped with `arguments.follow`."""
    from nbdesk.cli.sync_command import sync_continuously, sync_once

    return (sync_continuously if arguments.follow else sync_once)(library, arguments.json, progress)


def run_account(library: Library, arguments: Namespace, progress: Progress) -> OutputLines:
    """Add or update an IMAP account, and fetch its messages."""
    from nbdesk.cli.account_command import add_account

    return add_account(library, arguments, progress)


def run_senders(library: Library, arguments: Namespace, progress: Progress) -> OutputLines:
    """Yield a line for each sender or mailing list."""
    from nbdesk.cli.senders_command import list_senders

    return list_senders(library, arguments.json, progress)


def run_list(library: Library, arguments: Namespace, progress: Progress) -> OutputLines:
    """Yield a line for each message that matches `arguments.query`."""
    from nbdesk.services.reading.message_records import iter_records

    snapshot = _train_if_possible(library, progress)
    for record in iter_records(
        library, snapshot, _find_matching_ids(library, snapshot, " ".join(arguments.query))
    ):
        yield json.dumps(record) if arguments.json else output.format_list_line(record)


def run_show(library: Library, arguments: Namespace, progress: Progress) -> OutputLines:
    """Yield the message `arguments.id` with its verdict and evidence."""
    from nbdesk.services.explain.explanation import (
        StoredMessageFeatures,
        explain_verdict,
        explain_without_label,
    )
    from nbdesk.services.reading.message_loading import load_message
    from nbdesk.services.reading.message_records import iter_records

    loaded_message = load_message(library, arguments.id)
    library.refresh_snapshot()
    snapshot = _train_if_possible(library, progress)
    (record,) = iter_records(library, snapshot, np.array([arguments.id]))
    features, message = (
        StoredMessageFeatures(loaded_message, snapshot.training_result.scheme),
        loaded_message.message,
    )
    classification, held_out = explain_verdict(snapshot, features), explain_without_label(snapshot, features)
    warnings = classification.warnings if classification else snapshot.compute_warnings(message)
    yield from output.format_message(
        record, message.text, classification, warnings, arguments.json, held_out=held_out
    )


def run_classify(library: Library, arguments: Namespace, progress: Progress) -> OutputLines:
    """Yield the verdict and evidence for the message on standard input, which is not stored."""
    from nbdesk.classifier.evidence import MessageFeatures
    from nbdesk.classifier.textbook_steps import build_calculation
    from nbdesk.mail.parser import parse_message
    from nbdesk.services.reading.message_records import build_external_record

    if not (raw := sys.stdin.buffer.read()).strip():
        raise UserError("Standard input is empty. Give a message or some text there.")
    message, classification, calculation = parse_message(raw), None, None
    snapshot = (
        _create_training_service(library).train(progress) if can_train(library.snapshot) else library.snapshot
    )
    if classifier := snapshot.classifier:
        features = MessageFeatures(message, classifier.scheme)
        classification, calculation = (
            classifier.classify_features(features),
            build_calculation(classifier, features),
        )
    else:
        output.print_warning(f"There is no verdict yet. {format_missing_labels(snapshot)}.")
    warnings = classification.warnings if classification else snapshot.compute_warnings(message)
    yield from output.format_message(
        build_external_record(message, classification),
        message.text,
        classification,
        warnings,
        arguments.json,
        calculation,
    )


def run_label(library: Library, arguments: Namespace, progress: Progress) -> OutputLines:
    """Give `arguments.label` to `arguments.ids`, as one batch."""
    from nbdesk.services.training.persistence import restore_result

    # The label log records the score that each message had before it was labelled.
    restore_result(library)
    snapshot = library.snapshot
    labels_by_name = LABELS_BY_NAME | {
        name.casefold(): category_id for category_id, name in snapshot.contents.categories.items()
    }
    if arguments.label.casefold() not in labels_by_name:
        raise UserError(f"“{arguments.label}” is not a label. Use one of {', '.join(labels_by_name)}.")
    if len(missing_ids := np.setdiff1d(arguments.ids, snapshot.ids)):
        raise UserError(f"There is no message {missing_ids[0]} in this library. Nothing was labelled.")
    change = labelling.set_labels(library, arguments.ids, labels_by_name[arguments.label.casefold()])
    yield sanitize_line(format_change(change)) if change else "Nothing changed."


def run_train(library: Library, arguments: Namespace, progress: Progress) -> OutputLines:
    """Store the model options in `arguments`, if any, then train and yield the model's summary."""
    if arguments.model or arguments.textbook:
        overrides = {"textbook": arguments.textbook} | ({"kind": arguments.model} if arguments.model else {})
        library.update_preferences(lambda preferences: {"model": replace(preferences.model, **overrides)})
    yield format_model_summary(_require_model(library, progress), include_name=True)


def run_next(library: Library, arguments: Namespace, progress: Progress) -> OutputLines:
    """Yield the ids of the next `arguments.count` Review questions."""
    (service := _create_training_service(library)).train_and_save(progress)
    yield from map(str, service.select_next_questions(arguments.count, progress).tolist())


def run_accept(library: Library, arguments: Namespace, progress: Progress) -> OutputLines:
    """Accept the spam and ham verdicts of the unlabelled messages that match `arguments.query`."""
    query = " ".join(arguments.query)
    _require_valid_query(library, query, "Nothing was accepted.")
    snapshot = _require_model(library, progress)
    groups = labelling.group_by_verdict(snapshot, _find_matching_ids(library, snapshot, query))
    labelling.accept_predictions(library, groups.spam_ids, groups.ham_ids)
    spam_count, ham_count, unsure_count = len(groups.spam_ids), len(groups.ham_ids), len(groups.unsure_ids)
    yield f"Accepted {spam_count:,} spam and {ham_count:,} ham; left {unsure_count:,} unsure."


def run_undo(library: Library, arguments: Namespace, progress: Progress) -> OutputLines:
    """Undo the latest label batch, and yield its description."""
    change = history.undo_batch(library)
    if change is None:
        raise UserError("There is nothing to undo.")
    yield sanitize_line(f"Undone: {format_change(change)}")


def run_evaluate(library: Library, arguments: Namespace, progress: Progress) -> OutputLines:
    """Yield the mailbox accuracy estimate and the cross-validation report."""
    from nbdesk.presentation.estimate_text import format_accuracy_estimate
    from nbdesk.presentation.insights_text import (
        evaluate_library,
        format_evaluation_summary,
        get_sampling_caveat,
    )

    snapshot, service = _train_if_possible(library, progress), _create_training_service(library)
    evaluation, assessment = evaluate_library(snapshot), snapshot.training_result.assessment
    if not arguments.json:
        yield format_accuracy_estimate(snapshot)
        yield from output.format_confusion_matrix(evaluation.confusion_matrix) if evaluation else ()
    insights = service.evaluate_model(snapshot, progress)
    if arguments.json:
        report = {
            name: value
            for name, value in asdict(service.compute_full_report(insights, progress)).items()
            if name not in ("scores", "verdicts")
        }
        library_fields = {
            "summary": " ".join(
                filter(
                    None,
                    (
                        format_accuracy_estimate(snapshot),
                        get_sampling_caveat(snapshot),
                        format_evaluation_summary(insights),
                    ),
                )
            ),
            "mailbox": {
                "wrong": assessment.wrong and asdict(assessment.wrong),
                "done": compute_review_progress(snapshot).is_done,
            },
            "two_by_two": evaluation and asdict(evaluation.confusion_matrix),
        }
        yield json.dumps(library_fields | report)
    else:
        yield from output.format_evaluation_report(
            insights, lambda: service.compute_full_report(insights, progress)
        )


def run_export(library: Library, arguments: Namespace, progress: Progress) -> OutputLines:
    """Write the messages that match `arguments.query` to `arguments.target`."""
    from nbdesk.services.export import exporting
    from nbdesk.services.export.folder_plan import plan_folders

    output_path, query = arguments.target, arguments.query.strip()
    query = f"label:{query}" if query.lower() in ("spam", "ham") else query
    _require_valid_query(library, query, "Nothing was written.")
    snapshot = _train_if_possible(library, progress)
    ids = _find_matching_ids(library, snapshot, query)
    export_format = arguments.format or exporting.infer_format(output_path)
    if arguments.keep_folders:
        plan = plan_folders(snapshot.contents, ids, sort=arguments.sorted)
        counts_text = format_export_counts(
            exporting.export_folders(
                library, plan, export_format, output_path, progress, replace=arguments.replace
            )
        )
        yield sanitize_line(
            f"Wrote {counts_text} to {output_path}"
            + f"; {plan.moved_count:,} changed folder" * arguments.sorted
        )
    elif arguments.sorted:
        clean_count, spam_count = exporting.export_sorted(
            library, snapshot, ids, export_format, output_path, progress
        )
        yield sanitize_line(f"Wrote {clean_count:,} clean and {spam_count:,} spam to {output_path}")
    else:
        written_count = exporting.export_messages(
            library, snapshot, ids, export_format, output_path, progress, replace=arguments.replace
        )
        yield sanitize_line(f"Wrote {format_count(written_count, 'message')} to {output_path}")


COMMANDS: dict[str, Callable[[Library, Namespace, Progress], OutputLines]] = {
    "import": run_import,
    "sync": run_sync,
    "account": run_account,
    "senders": run_senders,
    "list": run_list,
    "show": run_show,
    "classify": run_classify,
    "label": run_label,
    "train": run_train,
    "next": run_next,
    "accept": run_accept,
    "undo": run_undo,
    "evaluate": run_evaluate,
    "export": run_export,
}
