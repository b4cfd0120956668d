"""`account add --starttls`, which Proton Bridge needs on port 1143."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.cli.command import run_nbdesk
from tests.cli.test_sync import build_account_arguments
from tests.support.dovecot_user import DovecotUser, make_numbered_message


@pytest.mark.imap
def test_starttls_connects_on_a_port_other_than_143(tmp_path: Path, imap_user: DovecotUser) -> None:
    imap_user.add_messages("INBOX", [make_numbered_message(1)])
    arguments = build_account_arguments(imap_user, replace(imap_user.account, port=imap_user.starttls_port))
    library_path = tmp_path / "new.nbdesk"
    assert "No encrypted connection" in run_nbdesk(library_path, *arguments, expect_failure=True)
    assert "1 new message" in run_nbdesk(library_path, *arguments, "--starttls")
