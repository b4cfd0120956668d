"""`nbdesk senders`: a line for each sender or mailing list."""

import json
from collections.abc import Iterator

from nbdesk.core.progress import Progress
from nbdesk.core.text import sanitize_line
from nbdesk.library.library import Library
from nbdesk.presentation.sender_listing import SenderListing, format_size
from nbdesk.records.messages import NO_DATE
from nbdesk.services.reading.message_records import convert_to_datetime
from nbdesk.services.senders.unsubscribing import load_unsubscribe_urls, mask_eligible
from nbdesk.services.training.service import TrainingService


def list_senders(library: Library, as_json: bool, progress: Progress) -> Iterator[str]:
    """Yield a line of text or JSON for each sender, by descending message count."""
    # Even without a model, training finds suspicious messages, whose unsubscribe URLs must be omitted.
    snapshot = TrainingService(library).train_and_save(progress)
    senders = SenderListing(library, snapshot)
    unsubscribe_message_ids = senders.find_unsubscribe_message_ids(mask_eligible(snapshot))
    unsubscribe_urls = load_unsubscribe_urls(library, unsubscribe_message_ids)
    for sender_index in senders.list_senders():
        key, message_count, total_bytes = (
            senders.keys[sender_index],
            int(senders.message_counts[sender_index]),
            int(senders.total_bytes[sender_index]),
        )
        latest_time, url = (
            int(senders.latest_dates[sender_index]),
            unsubscribe_urls.get(unsubscribe_message_ids[sender_index]),
        )
        latest_text = None if latest_time == NO_DATE else convert_to_datetime(latest_time).isoformat()
        if as_json:
            yield json.dumps(
                {
                    "sender": key,
                    "messages": message_count,
                    "bytes": total_bytes,
                    "latest": latest_text,
                    "unsubscribe": url,
                }
            )
        else:
            statistics_text = (
                f"{message_count:>7,}  {format_size(total_bytes):>7}  {(latest_text or '')[:10]:<10}"
            )
            yield f"{statistics_text}  {sanitize_line(key):<40}  {sanitize_line(url or '')}".rstrip()
