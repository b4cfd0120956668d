"""Recovery after failed background jobs, and rapid key input."""

import random
from collections.abc import Callable

import pytest
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from nbdesk.core.enums import Label
from nbdesk.core.errors import UserError
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.library import library as library_module
from nbdesk.library.library import Library
from nbdesk.services.labels import labelling
from nbdesk.services.training import training_run
from tests.gui.driver import LaunchWithMail
from tests.support.mail_builders import get_labels_by_id


def make_flaky[T](function: Callable[..., T], failure_count: int) -> Callable[..., T]:
    """Wrap `function` so that its first `failure_count` calls raise UserError."""

    def call_or_fail(*arguments: object) -> T:
        nonlocal failure_count
        if failure_count:
            failure_count -= 1
            raise UserError("Simulated disk error.")
        return function(*arguments)

    return call_or_fail


def test_training_failure_is_reported_and_retried(
    launch_with_mail: LaunchWithMail, monkeypatch: pytest.MonkeyPatch
) -> None:
    user = launch_with_mail()
    monkeypatch.setattr(training_run, "train_models", make_flaky(training_run.train_models, 2))
    labelling.set_labels(user.library, [40], Label.SPAM)
    model_status = user.library_view.status_bar.model_button
    user.wait_until(lambda: "Training failed" in model_status.text() and user.dialog)
    assert "Simulated disk error" in user.get_visible_text()
    user.get_dialog(Dialog).reject()
    user.wait_until(lambda: "up to date" in model_status.text())
    assert user.dialog is None


def test_polling_continues_after_failure(
    launch_with_mail: LaunchWithMail, monkeypatch: pytest.MonkeyPatch
) -> None:
    user = launch_with_mail(labelled_count=0)
    monkeypatch.setattr(library_module, "reload_contents", make_flaky(library_module.reload_contents, 1))
    user.wait_until(lambda: user.dialog)
    with Library(user.library.path) as other_library:
        labelling.set_labels(other_library, [1], Label.SPAM)
    user.wait_until(lambda: user.get_sidebar_count("spam") == 1)


def test_rapid_random_keys_act_on_current_selection(launch_with_mail: LaunchWithMail) -> None:
    user, rng, expected_labels = launch_with_mail(message_count=300, labelled_count=0), random.Random(0), {}
    keys = ["S", "H"] * 4 + ["Space", "J", "K", "U", "Ctrl+1", "Ctrl+2", "Ctrl+4"]
    for key in rng.choices(keys, k=400):
        for message_id in user.mail_page.message_list.selected_ids.tolist() if key in "SHU" else ():
            expected_labels[message_id] = {"S": Label.SPAM, "H": Label.HAM, "U": None}[key]
        QTest.keySequence(user.window, QKeySequence(key))
        if rng.random() < 0.5:
            QApplication.processEvents()
            QTest.qWait(rng.choice([0, 0, 5]))
    user.wait_until_idle()
    assert len(expected_labels) > 10 and user.dialog is None
    assert {message_id: label for message_id, (label, _) in get_labels_by_id(user.library).items()} == {
        message_id: label for message_id, label in expected_labels.items() if label is not None
    }
    user.press_keys("Ctrl+2")
    explanation = user.explanation
    assert explanation.snapshot is user.session.snapshot
    assert explanation.loaded_message.summary.id == user.opened_message_id
