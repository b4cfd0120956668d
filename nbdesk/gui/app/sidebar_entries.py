"""Building the sidebar's entries from a snapshot."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nbdesk.core.enums import FolderRole
from nbdesk.library.snapshot import Snapshot
from nbdesk.presentation.formatting import ROLE_NAMES
from nbdesk.presentation.review_text import format_remaining_answers
from nbdesk.presentation.view_text import format_view_title
from nbdesk.records.sources import Source
from nbdesk.services.review.review_progress import compute_review_progress
from nbdesk.services.search import views
from nbdesk.services.search.views import View

MAX_EXPANDED_FOLDER_COUNT = 12
"""A source with more folders starts collapsed, so that the entries below it stay visible."""
VIEW_ICONS = {
    views.ALL.key: "mail",
    views.MISSED_SPAM.key: "spam",
    views.LIKELY_SPAM.key: "spam",
    views.LOST_MAIL.key: "rescue",
    views.LIKELY_HAM.key: "wanted",
    views.UNSURE_MAIL.key: "unsure",
    views.SUSPICIOUS.key: "warning",
    views.DOUBTFUL.key: "doubt",
}
"""Icon names by view key. Other views, such as labels and categories, use "tag"."""
FOLDER_ICONS = {
    FolderRole.INBOX: "inbox",
    FolderRole.JUNK: "junk",
    FolderRole.SENT: "sent",
    FolderRole.DRAFTS: "drafts",
    FolderRole.TRASH: "trash",
    FolderRole.ARCHIVE: "archive",
}


@dataclass(frozen=True)
class SidebarEntry:
    """A sidebar row: a section heading if `key` is empty, or else a view or, if `view` is None, a page."""

    key: str
    title: str
    icon: str = ""
    detail_text: str = ""
    """Shown right-aligned. Usually a message count."""
    view: View | None = None
    source: Source | None = None
    folder_id: int | None = None
    parent_key: str = ""
    is_initially_expanded: bool = False


def _iter_source_entries(snapshot: Snapshot, source: Source) -> Iterator[SidebarEntry]:
    """Yield the entry for `source` and, if it has several folders, account headings and folder entries."""
    source_view = views.build_source_view(source)
    folders = {folder_id: snapshot.message_folders.folders[folder_id] for folder_id in source.folders}
    count_text = f"{snapshot.message_rows.count_source_messages(source):,}"
    source_entry = SidebarEntry(
        source_view.key, format_view_title(source_view), "mailbox", count_text, source_view, source
    )
    if len(folders) < 2:
        yield replace(source_entry, folder_id=next(iter(folders), None))
        return
    is_expanded = len(folders) <= MAX_EXPANDED_FOLDER_COUNT and any(
        folder.role != FolderRole.NONE for folder in folders.values()
    )
    yield replace(source_entry, is_initially_expanded=is_expanded)
    seen_accounts = set()
    for folder_id, (account, path, role) in sorted(folders.items(), key=lambda item: item[1].sort_key):
        if account and account not in seen_accounts:
            seen_accounts.add(account)
            yield SidebarEntry("", account.upper(), parent_key=source_view.key)
        view = views.build_folder_view(source, folder_id, path or source.name)
        count_text = f"{snapshot.message_rows.folder_message_counts.get(folder_id, 0):,}"
        title = format_view_title(view) + (
            f" ({ROLE_NAMES[role]})" if folder_id in source.role_overrides else ""
        )
        yield SidebarEntry(
            view.key,
            title,
            FOLDER_ICONS.get(role, "folder"),
            count_text,
            view,
            source,
            folder_id,
            source_view.key,
        )


def build_sidebar_entries(snapshot: Snapshot) -> list[SidebarEntry]:
    """Return all sidebar rows for `snapshot`, in display order."""

    def build_view_entries(*listed_views: View) -> list[SidebarEntry]:
        return [
            SidebarEntry(
                view.key,
                format_view_title(view),
                VIEW_ICONS.get(view.key, "tag"),
                f"{np.count_nonzero(view.compute_mask(snapshot)):,}",
                view,
            )
            for view in listed_views
        ]

    categories, sources = snapshot.contents.categories.items(), snapshot.contents.sources
    verdict_views = (views.LIKELY_SPAM, views.SUSPICIOUS, views.UNSURE_MAIL, views.LIKELY_HAM)
    if snapshot.message_folders.has_roles:
        verdict_views = (views.MISSED_SPAM, views.LOST_MAIL, views.SUSPICIOUS, views.UNSURE_MAIL)
    label_views = (
        views.LABELLED_SPAM,
        views.LABELLED_HAM,
        *(views.build_category_view(*category) for category in categories),
        views.DOUBTFUL,
    )
    return [
        SidebarEntry("overview", "Overview", "home"),
        SidebarEntry(
            views.REVIEW.key,
            format_view_title(views.REVIEW),
            "review",
            format_remaining_answers(compute_review_progress(snapshot)),
            views.REVIEW,
        ),
        SidebarEntry("senders", "Senders", "people"),
        *build_view_entries(views.ALL),
        SidebarEntry("", "TO CHECK"),
        *build_view_entries(
            *verdict_views, *(views.build_suggestion_view(*category) for category in categories)
        ),
        *([SidebarEntry("", "FOLDERS")] if sources else []),
        *(entry for source in sources for entry in _iter_source_entries(snapshot, source)),
        *(
            [SidebarEntry("", "LABELLED"), *build_view_entries(*label_views)]
            if categories or len(snapshot.contents.label_entries)
            else []
        ),
        SidebarEntry("", "MODEL"),
        SidebarEntry("insights", "Insights", "chart"),
        SidebarEntry("words", "Words", "words"),
        SidebarEntry("try", "Try a message", "flask"),
        SidebarEntry("history", "History", "history"),
    ]
