"""The argument parser: all commands and their options."""

import argparse
from datetime import date
from pathlib import Path
from typing import Any, NoReturn

from nbdesk import __version__


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"nbdesk: {message}. See {self.prog} --help.\n")


def _parse_positive_int(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < int(text) < 1 << 62):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _parse_date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a day such as 2026-03-31") from None


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of nbdesk's command line."""
    library_option: dict[str, Any] = {
        "type": Path,
        "metavar": "FILE",
        "help": "the library to use (default: your own)",
    }
    verbose_option: dict[str, Any] = {"action": "store_true", "help": "write the log to standard error"}
    root_parser = _Parser(prog="nbdesk", description="Sort out spam. Without a command, the window opens.")
    root_parser.add_argument("--version", action="version", version=f"nbdesk {__version__}")
    root_parser.add_argument("--library", **library_option)
    root_parser.add_argument("--verbose", **verbose_option)
    root_parser.add_argument("--background", action="store_true", help="start in the tray, as at login")
    subparsers = root_parser.add_subparsers(dest="command", metavar="COMMAND")

    def add_command(
        name: str, description: str, *, has_json: bool = False, has_query: bool = False
    ) -> argparse.ArgumentParser:
        command_parser = subparsers.add_parser(name, help=description, description=description)
        command_parser.add_argument("--library", default=argparse.SUPPRESS, **library_option)
        command_parser.add_argument("--verbose", default=argparse.SUPPRESS, **verbose_option)
        if has_json:
            command_parser.add_argument("--json", action="store_true", help="print JSON")
        if has_query:
            command_parser.add_argument(
                "query", nargs="*", metavar="QUERY", help="a search, as in the window"
            )
        return command_parser

    subparser = add_command("import", "import mailboxes, folders, archives or tables", has_json=True)
    subparser.add_argument("paths", nargs="+", type=Path, metavar="PATH")
    subparser.add_argument(
        "--label",
        type=str.lower,
        choices=["spam", "ham", "folders"],
        help="label it all, or by its folders' names",
    )
    subparser.add_argument(
        "--dates",
        type=str.lower,
        choices=["day-first", "month-first", "year-first"],
        help="how to read a table's dates, such as 03/04/2024, where they do not show it",
    )
    subparser.add_argument(
        "--watch",
        action="store_true",
        help="let sync bring in later mail, and learn from what you move",
    )

    subparser = add_command("sync", "fetch new mail from every watched source and account", has_json=True)
    subparser.add_argument(
        "--follow", action="store_true", help="keep syncing, learning and cleaning until stopped"
    )

    subparser = add_command("account", "add an IMAP account, or change one, and fetch its mail")
    subparser.add_argument("action", choices=["add"])
    subparser.add_argument("user", metavar="USER", help="usually your mail address")
    subparser.add_argument("--host", required=True, help="the IMAP server")
    subparser.add_argument("--port", type=_parse_positive_int, help="default: 993, or 143 with --starttls")
    subparser.add_argument("--starttls", action="store_true", help="use STARTTLS, which port 143 implies")
    subparser.add_argument(
        "--ca-file", type=Path, metavar="FILE", help="a private server's certificate authority"
    )
    subparser.add_argument("--password-command", metavar="CMD", help="a command that prints the password")
    subparser.add_argument(
        "--client-id", metavar="ID", help="sign in to Microsoft or Google in the browser with it"
    )
    subparser.add_argument("--client-secret", metavar="TEXT", default="", help="goes with Google's client ID")
    subparser.add_argument(
        "--since", type=_parse_date, metavar="YYYY-MM-DD", help="fetch no mail from before this day"
    )
    subparser.add_argument("--keep-clean", action="store_true", help="move new spam to Junk, after a preview")
    subparser.add_argument("--yes", action="store_true", help="turn --keep-clean on without asking")

    add_command(
        "senders", "list the senders and mailing lists, those with the most mail first", has_json=True
    )
    add_command("list", "list messages with their labels and verdicts", has_json=True, has_query=True)
    add_command("show", "show a message and its evidence", has_json=True).add_argument(
        "id", type=_parse_positive_int, metavar="ID"
    )

    add_command(
        "classify",
        "show the verdict on a message or text from standard input, as in: classify < FILE",
        has_json=True,
    )
    add_command("filter", "copy a message from standard input to output, with its verdict in a header")
    subparser = add_command("label", "label messages, as one batch")
    subparser.add_argument("label", metavar="spam|ham|none", help="or the name of one of your categories")
    subparser.add_argument("ids", nargs="+", type=_parse_positive_int, metavar="ID")

    subparser = add_command("train", "train the model, and keep this choice of model for the library")
    subparser.add_argument("--model", type=str.lower, choices=["auto", "multinomial", "bernoulli"])
    subparser.add_argument("--textbook", action="store_true", help="plain naive Bayes on words")

    subparser = add_command("next", "print the ids that Review would ask about")
    subparser.add_argument(
        "--count", type=_parse_positive_int, default=10, metavar="N", help="how many (default: 10)"
    )

    add_command("accept", "turn the spam and ham verdicts of unlabelled messages into labels", has_query=True)
    add_command("undo", "take back the last batch of labels")
    add_command("evaluate", "report how good the model is on your labels", has_json=True)

    subparser = add_command("export", "write mail or a table")
    subparser.add_argument(
        "query", metavar="QUERY", help='spam or ham for those labels, a search, or "" for all'
    )
    subparser.add_argument("target", type=Path, metavar="DEST")
    subparser.add_argument(
        "--format",
        type=str.lower,
        choices=["mbox", "maildir", "eml", "csv", "jsonl"],
        help="default: by the ending of DEST, or else mbox",
    )
    subparser.add_argument(
        "--keep-folders", action="store_true", help="write each mail folder on its own, in DEST"
    )
    exclusive_group = subparser.add_mutually_exclusive_group()
    exclusive_group.add_argument(
        "--sorted",
        action="store_true",
        help="make DEST a folder with a clean and a spam mailbox; "
        "with --keep-folders, put labelled mail in Junk, the Inbox or its category's folder",
    )
    exclusive_group.add_argument("--replace", action="store_true", help="replace DEST if it is a file")
    return root_parser
