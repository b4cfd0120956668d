"""Formatting of results as terminal lines. Control characters in message text are masked here."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from nbdesk.classifier.message_classifier import Classification
from nbdesk.core.text import sanitize_line, sanitize_text
from nbdesk.phishing.warning import MailWarning
from nbdesk.presentation.evidence_tree import build_evidence_rows
from nbdesk.presentation.reason_text import (
    format_classification_probability,
    format_reason,
    format_spam_probability,
)
from nbdesk.services.reading.message_records import build_verdict_fields

if TYPE_CHECKING:
    from nbdesk.classifier.textbook_steps import Calculation
    from nbdesk.ml.evaluation.report import ClassMetrics, ConfusionMatrix, EvaluationReport
    from nbdesk.services.training.model_evaluation import Evaluation

WORD_BAR_COUNT, STRUCTURAL_BAR_COUNT = 15, 10


def print_warning(text: str) -> None:
    """Print `text` as one line on standard error, replacing any progress line."""
    erase_sequence = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{erase_sequence}nbdesk: {sanitize_line(text)}", file=sys.stderr)


def _format_status(record: Mapping[str, Any]) -> str:
    """Return the label and origin in `record`, or else its verdict and probability."""
    if record["label"]:
        return f"{record['label']} ({record['origin']})"
    verdict = record["verdict"]
    return f"{verdict}, {format_spam_probability(record['probability'])}" if verdict else "-"


def format_list_line(record: Mapping[str, Any]) -> str:
    """Format the message `record` as a row of `nbdesk list`."""
    date_text, sender = (record["date"] or "")[:10], sanitize_line(record["sender"], 30)
    status_text, subject = sanitize_line(_format_status(record)), sanitize_line(record["subject"], 80)
    return f"{record['id']:>7}  {status_text:<19}  {date_text:<10}  {sender:<30}  {subject}"


def format_message(
    record: Mapping[str, Any],
    text: str,
    classification: Classification | None,
    warnings: Sequence[MailWarning],
    as_json: bool,
    calculation: Calculation | None = None,
    held_out: Classification | None = None,
) -> Iterator[str]:
    """Yield the message `record` and `text` with its verdict, warnings and evidence, as lines or as JSON.

    `calculation` is a textbook model's arithmetic. `held_out` is the classification by the model trained
    without the message's label, if that is a suspected label error.
    """
    warning_texts = [warning.detail_text for warning in warnings]
    if as_json:
        json_record = {
            **record,
            "text": text,
            **_build_evidence_fields(classification),
            "warnings": warning_texts,
        }
        if held_out:
            json_record["without_label"] = build_verdict_fields(
                held_out.verdict, held_out.score
            ) | _build_evidence_fields(held_out)
        yield json.dumps(json_record | ({"working": asdict(calculation)} if calculation else {}))
        return
    for name in ("subject", "sender", "date", "source"):
        yield f"{name.title() + ':':<9}{sanitize_line(record[name] or '')}"
    yield f"{'Label:':<9}{sanitize_line(_format_status(record)) if record['label'] else 'none'}"
    if classification := held_out or classification:
        label_note = "; the model has seen its label" if record["label"] else ""
        model_note = (
            "; the label is doubtful, and this is from a model that has not seen it"
            if held_out
            else label_note
        )
        probability_text = format_classification_probability(classification)
        yield f"Verdict: {classification.verdict.text}, {probability_text}{model_note}"
        yield f"Reason:  {sanitize_line(format_reason(classification))}"
    yield from (f"Warning: {sanitize_line(warning_text)}" for warning_text in warning_texts)
    yield f"\n{sanitize_text(text)}"
    if classification:
        yield "\nEvidence (+ for spam, - for ham):"
        for row in build_evidence_rows(
            classification.evidence, classification.warnings, WORD_BAR_COUNT, STRUCTURAL_BAR_COUNT
        ):
            weight_text = (
                f"{row.weight_hundredths / 100:+.2f}" if row.weight_hundredths or row.kind == "total" else ""
            )
            yield row.text if row.kind == "heading" else f"{weight_text:>9}  {sanitize_line(row.text)}"
    if calculation:
        yield f"\n{calculation.prior_text}"
        yield f"{'P(word | spam)':>14}  {'P(word | ham)':>14}  Word"
        for word in calculation.words:
            yield f"{word.spam:>14.4g}  {word.ham:>14.4g}  {sanitize_line(word.text)}"


def _build_evidence_fields(classification: Classification | None) -> dict[str, Any]:
    rows = classification.evidence.rows if classification else []
    weights = [{"feature": name, "weight": weight} for name, weight in rows]
    return {"evidence": weights, "reason": classification and format_reason(classification)}


def _format_class_metrics(metrics_by_class: Mapping[str, ClassMetrics]) -> Iterator[str]:
    from nbdesk.presentation.insights_text import format_estimate

    yield f"\n{'':<6}{'Precision (95% interval)':<28}{'Recall':<28}{'F1':<24}Messages"
    for name, metrics in metrics_by_class.items():
        precision, recall, f1 = map(format_estimate, (metrics.precision, metrics.recall, metrics.f1))
        yield f"{name:<6}{precision:<28}{recall:<28}{f1:<24}{metrics.message_count:,}"


def format_confusion_matrix(confusion_matrix: ConfusionMatrix) -> Iterator[str]:
    """Yield `confusion_matrix` as a table, followed by the metrics of each class."""
    from nbdesk.presentation.insights_text import format_library_accuracy

    metrics_by_class = {"ham": confusion_matrix.ham, "spam": confusion_matrix.spam}
    yield (
        f"\n{format_library_accuracy(confusion_matrix)}\n\n{'Label':<12}{'called ham':>12}{'called spam':>13}"
    )
    for name, metrics in metrics_by_class.items():
        yield f"{name:<12}{metrics.called_ham:>12,}{metrics.called_spam:>13,}"
    yield from _format_class_metrics(metrics_by_class)


def format_evaluation_report(
    insights: Evaluation, compute_full_report: Callable[[], EvaluationReport]
) -> Iterator[str]:
    """Yield the main metrics of `insights` at once, then the slower ones from `compute_full_report`."""
    from nbdesk.presentation.insights_text import format_evaluation_summary, get_sampling_caveat

    report = insights.report
    yield "\n" + f"{get_sampling_caveat(insights.snapshot)} {format_evaluation_summary(insights)}".strip()
    if not (report.ham and report.spam):
        return
    metrics_by_class = {"ham": report.ham, "spam": report.spam}
    yield f"\nModel: {report.model}\n"
    yield f"{'Your label':<12}{'called ham':>12}{'unsure':>12}{'called spam':>13}"
    for name, metrics in metrics_by_class.items():
        yield f"{name:<12}{metrics.called_ham:>12,}{metrics.called_unsure:>12,}{metrics.called_spam:>13,}"
    yield from _format_class_metrics(metrics_by_class)
    report = compute_full_report()
    yield "\nRight with fewer labels: " + ", ".join(
        f"{point.labels:,}: {point.accuracy:.1%}" for point in report.learning_curve
    )
    means = (
        f"{model_result.name} {sum(model_result.accuracies) / len(model_result.accuracies):.1%}"
        for model_result in report.comparison
    )
    yield f"Right over ten 70/30 splits: {', '.join(means)}"
