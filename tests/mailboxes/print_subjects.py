"""Script that prints the subject, or the reason for rejection, of each item in the file `sys.argv[1]`."""

import sys
from pathlib import Path

from nbdesk.mail.limits import UnreadableMessageError
from nbdesk.mail.parser import parse_message
from nbdesk.mailboxes.file_walk import walk_files
from nbdesk.mailboxes.items import RawMessage
from nbdesk.mailboxes.readers.dispatch import read_mail_file

if __name__ == "__main__":
    for item in read_mail_file(next(walk_files(Path(sys.argv[1])))):
        try:
            print("read " + parse_message(item.raw).subject if isinstance(item, RawMessage) else item.reason)
        except UnreadableMessageError as error:
            print(error)
