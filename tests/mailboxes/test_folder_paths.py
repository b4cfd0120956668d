"""Labels inferred from folder names, and folder names derived from directories."""

import pytest

from nbdesk.mailboxes.folders.folder_paths import infer_folder_label, join_directories

SPAM_FOLDERS = [
    "spam",
    "a/Junk",
    "Junk E-mail",
    "Junk Email",
    "Bulk Mail",
    "spamassassin/spam_2",
    "INBOX.Spam",
    "[Gmail]/Spam",
    "Inbox/Junk",
    "Courrier indésirable",
    "Спам",
    "垃圾邮件",
    "ham/spam",
    "spam/2024",
]
HAM_FOLDERS = [
    "ham",
    "easy_ham_2",
    "hard_ham",
    "Not Spam",
    "non-spam",
    "spam/ham",
    "spam.csv/ham",
    "Junk/not junk",
]
UNLABELLED_FOLDERS = [
    "",
    "Inbox",
    "spamassassin",
    "enron-spam/enron1",
    "spam-ham-csv",
    "spam_ham_dataset.csv",
    "spam.csv",
    "Birmingham",
    "West Ham",
    "Lists/spam",
    "spam-l",
    "anti-spam",
    "Spam reports",
    "spam/Inbox",
    "All mail Including Spam and Trash",
    "Junk/false positives",
    "Trash",
    "Maybe spam",
    "ham radio",
]


@pytest.mark.parametrize(
    ("folders", "label"), [(SPAM_FOLDERS, "spam"), (HAM_FOLDERS, "ham"), (UNLABELLED_FOLDERS, None)]
)
def test_label_is_inferred_from_folder_name(folders, label):
    assert {folder: infer_folder_label(folder) for folder in folders} == dict.fromkeys(folders, label)


def test_maildir_folder_name_is_decoded_from_modified_utf7():
    assert join_directories("Mail", [".R&-D.Entw&APw-rfe", "cur"]) == "Mail/R&D/Entwürfe"
