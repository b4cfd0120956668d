"""The GUI scenarios of the speed benchmark. Runs one, and prints its timings in seconds as JSON.

Usage: python -m tests.benchmarks.speed.window SCENARIO LIBRARY [ARGUMENT ...]

It is a separate process, so that its launch time and memory can be measured.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, override

from tests.benchmarks.speed.driver import BenchmarkDriver

if TYPE_CHECKING:
    import numpy as np

    from nbdesk.gui.dialogs.export_dialog import ExportDialog
    from nbdesk.gui.dialogs.model_dialog import ModelDialog
    from nbdesk.gui.pages.insights_page import InsightsPage
    from nbdesk.gui.pages.overview_page import OverviewPage
    from nbdesk.gui.pages.senders_page import SendersPage


def measure_import(driver: BenchmarkDriver, source_path: str) -> None:
    """Time an import until all its tasks are done."""
    driver.reduce_tick_rate()
    driver.time_action("Import", lambda: driver.start_import(Path(source_path)), driver.are_tasks_done)


def measure_classification(driver: BenchmarkDriver, *source_paths: str) -> None:
    """Time each milestone from the start of an import until every message has a verdict and is indexed."""
    driver.reduce_tick_rate()
    session, start_time = driver.session, perf_counter()
    overview_page: OverviewPage = driver.get_page("overview")
    card = overview_page.verdict_cards[0]
    milestones: dict[str, Callable[[], object]] = {
        "First Overview": lambda: (
            card.isVisible() and card.verdict_group and card.verdict_group.message_count
        ),
        "Every verdict": lambda: (
            session.snapshot.training_result.model
            and session.snapshot.is_model_current
            and len(session.snapshot.contents.sources) == len(source_paths)
            and all(source.import_summary.finished for source in session.snapshot.contents.sources)
        ),
        "Searchable": driver.are_tasks_done,
    }
    milestone_seconds: dict[str, float] = {}

    def record_milestones() -> bool:
        for name, is_reached in milestones.items():
            if name not in milestone_seconds and is_reached():
                milestone_seconds[name] = perf_counter() - start_time
        return len(milestone_seconds) == len(milestones)

    driver.time_action("Sorting", lambda: driver.start_import(*map(Path, source_paths)), record_milestones)
    driver.timings = milestone_seconds | {"stall Searchable": driver.timings["stall Sorting"]}


def measure_removal(driver: BenchmarkDriver, source_path: str) -> None:
    """Import a small source into a large library, and time its removal."""
    from nbdesk.library.maintenance.tasks import COMPACTION_DUE_KEY
    from nbdesk.storage import settings

    session = driver.session
    driver.start_import(Path(source_path))
    driver.wait_until_idle()
    driver.library_view.sidebar.activate_entry(f"source-{session.snapshot.contents.sources[-1].id}")

    def remove_source() -> None:
        driver.library_view.commands["remove_source"].trigger()
        driver.wait_for_dialog()
        driver.confirm_dialog()

    def is_compacted() -> bool:
        with session.library.read() as connection:
            return not settings.read_setting(connection, COMPACTION_DUE_KEY, False)

    driver.time_action("Remove a small source", remove_source, driver.are_tasks_done)
    driver.time_action(
        "Then, until every verdict is current", lambda: None, lambda: session.snapshot.is_model_current
    )
    driver.time_action("Then, until the file is compacted", lambda: None, is_compacted)


def measure_launch(driver: BenchmarkDriver, start_timestamp: str) -> None:
    """Time from the Unix time `start_timestamp` until the Overview has content."""
    overview_page: OverviewPage = driver.get_page("overview")
    driver.wait_until(lambda: overview_page.verdict_cards[0].verdict_group)
    driver.timings["Launch to the Overview"] = time.time() - float(start_timestamp)


def _measure_labelling(
    driver: BenchmarkDriver, name: str, is_spam: np.ndarray, press_count: int = 200
) -> None:
    """Time each label key from its scheduled time, even if the window is busy, to the next evidence paint."""
    import numpy as np
    from PySide6.QtCore import QEvent, QEventLoop, QObject

    evidence_panel = driver.mail_page.evidence_panel
    painted_ids: list[int] = []

    class PaintRecorder(QObject):
        @override
        def eventFilter(self, _: QObject, event: QEvent) -> bool:
            if event.type() == QEvent.Type.Paint and evidence_panel.explained_message:
                painted_ids.append(evidence_panel.explained_message.loaded_message.summary.id)
            return False

    def is_ready(scheduled_time: float) -> bool:
        return perf_counter() > scheduled_time and driver.is_message_shown()

    evidence_panel.evidence_tree.viewport().installEventFilter(recorder := PaintRecorder())
    latencies, driver.max_stall_seconds = [], 0.0
    for _ in range(press_count):
        scheduled_time = perf_counter() + 0.2
        driver.wait_until(partial(is_ready, scheduled_time))
        message_id = int(driver.mail_page.message_list.selected_ids[0])
        painted_ids[:] = [message_id]
        driver.press_key("S" if is_spam[(message_id - 1) % len(is_spam)] else "H")
        while painted_ids[-1] == message_id:
            driver.app.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        latencies.append(perf_counter() - scheduled_time)
    evidence_panel.evidence_tree.viewport().removeEventFilter(recorder)
    driver.timings[f"{name}, median"] = float(np.median(latencies))
    driver.timings[f"{name}, 99th percentile"] = float(np.percentile(latencies, 99))
    driver.record_stall(f"{name}, 99th percentile")


def measure_interaction(driver: BenchmarkDriver, labels_path: str) -> None:
    """Time views, sorting, search, labelling, pages and bulk edits. `labels_path` is a .npy spam mask."""
    import numpy as np

    is_spam, session, list_pane = np.load(labels_path), driver.session, driver.mail_page.list_pane
    driver.wait_until(driver.window.isActiveWindow)
    driver.time_action(
        "After launch, until ready to train",
        lambda: None,
        lambda: session.snapshot.training_result.matrix is not None,
    )
    driver.wait_until_idle()
    for key in ("Ctrl+3", "Ctrl+4", "Ctrl+5", "Ctrl+6", "Ctrl+2"):
        driver.time_action("Switch view, slowest", partial(driver.press_key, key), driver.is_list_loaded)
    for index in reversed(range(list_pane.sort_combo.count())):
        list_pane.sort_combo.setCurrentIndex(index)
        driver.time_action(
            "Sort, slowest", lambda: list_pane.sort_combo.activated.emit(0), driver.is_list_loaded
        )
    for query in (
        "the",
        "meeting",
        '"click here"',
        "from:edu subject:re",
        "viagra after:2005",
        "is:unsure money",
        "",
    ):
        set_query = partial(driver.library_view.search_field.setText, query)
        driver.time_action("Search, slowest", set_query, driver.is_list_loaded)
    driver.wait_until_idle()

    previous_result = session.snapshot.training_result
    driver.time_action(
        "One label until every verdict, and the doubtful labels, are current",
        lambda: driver.press_key("H"),
        lambda: session.snapshot.training_result is not previous_result and session.snapshot.is_model_current,
    )
    driver.press_key("Ctrl+Z")
    driver.wait_until_idle()
    driver.time_action(
        "Review queue, after the model", lambda: driver.press_key("Ctrl+1"), driver.is_message_shown
    )
    driver.press_key("L")
    driver.time_action("Look-alikes", lambda: driver.press_key("S"), driver.can_confirm_dialog)
    driver.get_dialog().reject()
    driver.wait_until(driver.window.isActiveWindow)
    _measure_labelling(driver, "Label key to next question in Review", is_spam)
    driver.press_key("Ctrl+2")
    driver.wait_until_idle()
    _measure_labelling(driver, "Label key to next message while training", is_spam)
    driver.wait_until_idle()
    _measure_pages(driver)
    _measure_bulk_edits(driver)


def measure_labelling_during_import(driver: BenchmarkDriver, labels_path: str, source_path: str) -> None:
    """Time label keys while `source_path` is being imported."""
    import numpy as np

    driver.wait_until(driver.window.isActiveWindow)
    driver.press_key("Ctrl+2")
    driver.wait_until_idle()
    driver.start_import(Path(source_path))
    _measure_labelling(
        driver, "Label key to next message while importing", np.load(labels_path), press_count=100
    )
    assert driver.session.jobs.tasks, f"The import of {source_path} finished before the labelling"
    driver.session.jobs.tasks[0].cancel()
    driver.wait_until_idle()


def _is_page_loaded(driver: BenchmarkDriver, page_key: str) -> bool:
    return not driver.library_view.pages[page_key].lookup.is_running


def _measure_page_load(driver: BenchmarkDriver, page_key: str, shortcut: str) -> None:
    driver.time_action(
        page_key.title(), lambda: driver.press_key(shortcut), lambda: _is_page_loaded(driver, page_key)
    )


def _measure_pages(driver: BenchmarkDriver) -> None:
    _measure_page_load(driver, "overview", "Ctrl+Shift+O")
    _measure_page_load(driver, "insights", "Ctrl+7")
    insights_page: InsightsPage = driver.get_page("insights")
    driver.time_action(
        "Insights, test on labels", insights_page.request_evaluation, lambda: insights_page.insights
    )
    driver.time_action(
        "Insights, then its last charts", lambda: None, lambda: _is_page_loaded(driver, "insights")
    )
    _measure_page_load(driver, "words", "Ctrl+8")
    _measure_page_load(driver, "history", "Ctrl+9")
    _measure_senders_page(driver)


def _measure_senders_page(driver: BenchmarkDriver) -> None:
    from nbdesk.storage import message_locations

    # Invalidate the data that the Overview cached, as new mail would.
    with driver.session.library.write_and_refresh() as connection:
        message_locations.increment_location_revision(connection)
    driver.wait_until_idle()
    _measure_page_load(driver, "senders", "Ctrl+Shift+S")
    page: SendersPage = driver.get_page("senders")
    for column_index in range(6):
        click_header = partial(page.table.horizontalHeader().sectionClicked.emit, column_index)
        driver.time_action("Senders, sort, slowest", click_header, lambda: True)
    for query in ("e", "news com", ""):
        driver.time_action(
            "Senders, search, slowest", partial(page.search_field.setText, query), lambda: True
        )
    driver.time_action("Senders, select all", page.table.selectAll, lambda: True)
    driver.press_key("Ctrl+2")


def _measure_bulk_edits(driver: BenchmarkDriver, row_count: int = 50_000) -> None:
    from PySide6.QtCore import QItemSelection, QItemSelectionModel

    session, message_list = driver.session, driver.mail_page.message_list

    def select_rows() -> None:
        last_index = message_list.model().index(min(row_count, len(message_list.ids)) - 1, 0)
        selection = QItemSelection(message_list.model().index(0, 0), last_index)
        message_list.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)

    def time_edit(name: str, action: Callable[[], object]) -> None:
        previous_contents = session.snapshot.contents
        driver.time_action(
            name,
            action,
            lambda: session.snapshot.contents is not previous_contents and driver.is_list_loaded(),
        )

    def accept_selection() -> None:
        driver.press_key("A")
        driver.wait_for_dialog()
        driver.confirm_dialog()

    for name, action in (
        ("Label 50,000", lambda: driver.press_key("S")),
        ("Accept 50,000", accept_selection),
    ):
        driver.press_key("Ctrl+3")
        driver.wait_until_idle()
        driver.time_action("Select 50,000", select_rows, lambda: True)
        time_edit(name, action)
        driver.time_action("Train on those", lambda: None, lambda: session.snapshot.is_model_current)
        driver.wait_until(driver.window.isActiveWindow)
        time_edit("Undo 50,000", lambda: driver.press_key("Ctrl+Z"))
        driver.wait_until_idle()


def measure_long_jobs(driver: BenchmarkDriver, source_path: str, export_path: str) -> None:
    """Starting from an empty library, time an import, an export, a change of model type and a removal."""
    from nbdesk.gui.widgets import file_dialogs

    session, commands = driver.session, driver.library_view.commands

    def run_dialog(command_name: str, configure_dialog: Callable[..., object]) -> None:
        driver.wait_until(driver.window.isActiveWindow)
        commands[command_name].trigger()
        configure_dialog(driver.wait_for_dialog())
        driver.confirm_dialog()

    def select_csv(dialog: ExportDialog) -> None:
        list(dialog.ids_by_scope_radio)[-1].click()
        dialog.format_combo.select_value("csv")

    def select_textbook_model(dialog: ModelDialog) -> None:
        dialog.textbook_checkbox.click()

    driver.time_action(
        "Import it all in the window", lambda: driver.start_import(Path(source_path)), driver.are_tasks_done
    )
    driver.press_key("Ctrl+2")
    driver.wait_until(lambda: driver.is_list_loaded() and driver.mail_page.reader.loaded_message)
    driver.press_key("S")
    driver.press_key("H")
    driver.wait_until_idle()
    file_dialogs.ask_save_path = lambda *_, **__: Path(export_path)
    driver.time_action(
        "Export it all as CSV", lambda: run_dialog("export", select_csv), driver.are_tasks_done
    )
    driver.time_action(
        "Change to a textbook model, which reads it all again",
        lambda: run_dialog("model", select_textbook_model),
        lambda: session.snapshot.training_result.scheme.textbook,
    )
    driver.library_view.sidebar.activate_entry("source-1")
    driver.time_action(
        "Remove it all", lambda: run_dialog("remove_source", lambda _: None), driver.are_tasks_done
    )


def measure_reader(driver: BenchmarkDriver) -> None:
    """Time opening the first message in each tab of the reader."""
    reader = driver.mail_page.reader
    driver.wait_until(driver.window.isActiveWindow)
    driver.time_action(
        "Its beginning", lambda: driver.press_key("Ctrl+2"), lambda: not reader.body_view.document().isEmpty()
    )
    driver.time_action(
        "Then the whole", lambda: None, lambda: driver.is_list_loaded() and reader.loaded_message
    )
    for tab_index, name in ((1, "Formatted"), (2, "Source")):
        select_tab = partial(reader.tab_bar.setCurrentIndex, tab_index)
        driver.time_action(name, select_tab, lambda: not driver.session.jobs.pending_count)


SCENARIOS: dict[str, Callable[..., None]] = {
    "import": measure_import,
    "sort": measure_classification,
    "remove": measure_removal,
    "launch": measure_launch,
    "work": measure_interaction,
    "busy": measure_labelling_during_import,
    "long": measure_long_jobs,
    "read": measure_reader,
}

if __name__ == "__main__":
    scenario_name, library_path, *arguments = sys.argv[1:]
    benchmark_driver = BenchmarkDriver(Path(library_path))
    SCENARIOS[scenario_name](benchmark_driver, *arguments)
    benchmark_driver.quit_and_report()
