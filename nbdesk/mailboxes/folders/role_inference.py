"""Inference of each folder's role and display path from the folder names of a source.

A folder name is "/"-joined and starts with the name of its source. An *account root* is a level whose
children are an account's top-level folders. A name such as Junk implies a role only directly under an account
root or the Inbox.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from nbdesk.core.enums import FolderRole
from nbdesk.mailboxes.folders.standard_names import (
    ALL_MAIL_NAMES,
    GMAIL_PARENT_NAMES,
    MAILING_LIST_NAMES,
    NAMES_BY_ROLE,
    NOT_JUNK_NAMES,
    TAKEOUT_MAIL_NAMES,
    VIRTUAL_FOLDER_NAMES,
    is_ham_name,
    mentions_junk,
    negates_junk,
    normalize_name,
)

Levels = tuple[str, ...]

UUID_PATTERN = r"[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}"
_ROLE_BY_NAME = {name: role for role, names in NAMES_BY_ROLE.items() for name in names}
_OUTGOING_ROLES = {FolderRole.SENT, FolderRole.DRAFTS}
_TABLE_SUFFIXES = (".csv", ".tsv")
# Paths at which mail clients and Takeout store an account, which need not have an Inbox.
_ACCOUNT_ROOT = re.compile(
    rf"(?:^|/)(?:ImapMail/[^/]+|Local Folders|On My Computer|V\d+/{UUID_PATTERN})(?=/)"
)
_TAKEOUT_ROOT = re.compile(r"(?:^|/)Takeout/([^/]+)/[^/]+(?=/)")
# Windows Live Mail truncates a long name to 11 characters and appends a hex number: "Éléments su 3f2".
_TRUNCATED_NAME = re.compile(r"(\D{11}) [0-9a-f]{3}")
_EUDORA_ROLES = {"In": FolderRole.INBOX, "Out": FolderRole.SENT}


class MailboxPath(NamedTuple):
    """A folder's account and path as a mail client displays them."""

    account: str
    """Empty unless the source contains several accounts."""
    path: str


def get_role_by_name(name: str) -> FolderRole:
    """Return the role that `name`, one level of a folder name, denotes, or NONE."""
    if (match := _TRUNCATED_NAME.fullmatch(name)) and len(prefix := normalize_name(match[1])) > 8:
        return next(
            (role for full_name, role in _ROLE_BY_NAME.items() if full_name.startswith(prefix)),
            FolderRole.NONE,
        )
    return _ROLE_BY_NAME.get(normalize_name(name), FolderRole.NONE)


def infer_roles(folders: Iterable[str], *, has_inbox: bool = False) -> dict[str, FolderRole]:
    """Return the role of each of one source's `folders`. All are NONE without an Inbox or Gmail's folders.

    `has_inbox` declares an Inbox that `folders` may lack. It is always set for an IMAP account.
    """
    tree = _FolderTree(folders)
    if not (has_inbox or tree.has_inbox):
        return dict.fromkeys(tree.levels_by_folder, FolderRole.NONE)
    return {folder: tree.get_role(levels, has_inbox) for folder, levels in tree.levels_by_folder.items()}


def infer_mailbox_paths(folders: Iterable[str]) -> dict[str, MailboxPath]:
    """Return the display path, such as Inbox or Work/Plans, of each of one source's `folders`."""
    tree = _FolderTree(folders)
    folders_by_root: dict[Levels | None, dict[str, Levels]] = defaultdict(dict)
    for folder, levels in tree.levels_by_folder.items():
        root = tree.find_account_root(levels)
        if root is None:
            # If the source is a single mailbox file, its name remains the parent of its subfolders.
            is_folder = levels[:1] in tree.mail_folders and get_role_by_name(levels[0]) != FolderRole.NONE
            relative_levels = levels if is_folder else levels[1:]
        else:
            relative_levels = ("Inbox",) if levels in tree.maildir_roots else levels[len(root) :]
        folders_by_root[root][folder] = (
            tuple(name for name in relative_levels if name not in GMAIL_PARENT_NAMES) or levels[-1:]
        )
    accounts = _assign_account_names(
        [root for root in folders_by_root if root is not None and root not in tree.takeout_roots]
    )
    return {
        folder: MailboxPath(accounts.get(root or (), ""), path)
        for root, relative_levels in folders_by_root.items()
        for folder, path in _format_display_paths(relative_levels).items()
    }


def _format_display_paths(levels_by_folder: dict[str, Levels]) -> dict[str, str]:
    """Return the paths of one account's folders, without an INBOX prefix that the server puts on all."""
    is_all_under_inbox = all(levels[0].upper() == "INBOX" for levels in levels_by_folder.values())
    is_prefix_hidden = is_all_under_inbox and any(
        get_role_by_name(levels[1]) in (FolderRole.JUNK, FolderRole.TRASH, *_OUTGOING_ROLES)
        for levels in levels_by_folder.values()
        if len(levels) > 1
    )
    paths = {}
    for folder, levels in levels_by_folder.items():
        first, *rest = levels[1:] if is_prefix_hidden and len(levels) > 1 else levels
        paths[folder] = "/".join(["Inbox" if first == "INBOX" else first, *rest])
    return paths


def _assign_account_names(roots: Collection[Levels]) -> dict[Levels, str]:
    """Return a distinct display name for each of the account `roots`, unless there is only one."""
    if len(roots) < 2:
        return {}
    name_counts = Counter(root[-1] for root in roots if root)
    names = {}
    for number, root in enumerate(sorted(filter(None, roots)), 1):
        if re.fullmatch(
            UUID_PATTERN, root[-1]
        ):  # Apple Mail stores account names outside its mail directory.
            names[root] = f"Account {number}"
        else:
            names[root] = root[-1] if name_counts[root[-1]] == 1 else "/".join(root[1:] or root)
    return names


def _split_levels(folder: str, has_dotted_levels: bool) -> Levels:
    """Split `folder` at "/", and also at "." where that is a hierarchy delimiter."""
    source, *names = folder.split("/")
    levels = [source]
    for position, name in enumerate(names, 1):
        prefix = name.partition(".")[0]
        is_dotted = (
            has_dotted_levels or prefix in GMAIL_PARENT_NAMES or get_role_by_name(prefix) != FolderRole.NONE
        )
        if is_dotted and not name.lower().endswith(_TABLE_SUFFIXES) and "@" not in name:
            levels += filter(None, name.split("."))
        # KMail stores the subfolders of X in .X.directory, which earlier imports saved as X/directory.
        elif name != "directory" or position == len(names):
            levels.append(name)
    return tuple(levels)


def _has_dotted_levels(folders: Collection[str]) -> bool:
    """Return whether `folders` come from a server whose hierarchy delimiter is "."."""
    is_flat_account = all(name.count("/") == 1 and "@" in name.partition("/")[0] for name in folders)
    return is_flat_account and any(
        "." in name.partition("/")[2] and name.rpartition(".")[0] in folders for name in folders
    )


def _is_non_spam_name(name: str) -> bool:
    return is_ham_name(name) or normalize_name(name) in NOT_JUNK_NAMES


def _is_spam_related(levels: Levels) -> bool:
    """Return whether the deepest of `levels` that refers to spam or ham refers to spam."""
    for name in reversed(levels):
        if _is_non_spam_name(name) or negates_junk(name):
            return False
        if mentions_junk(name):
            return True
    return False


class _FolderTree:
    """The folder hierarchy of one source, and its account roots."""

    def __init__(self, folders: Iterable[str]) -> None:
        unique_folders = dict.fromkeys(folders)
        has_dotted_levels = _has_dotted_levels(unique_folders)
        self.levels_by_folder = {
            folder: _split_levels(folder, has_dotted_levels) for folder in unique_folders
        }
        self.mail_folders = set(self.levels_by_folder.values())
        self.takeout_roots: set[Levels] = set()
        self.maildir_roots: set[Levels] = set()
        """Account roots that are themselves the Inbox."""
        self._account_roots: set[Levels] = set()
        self._children: dict[Levels, set[str]] = defaultdict(set)
        for levels in self.mail_folders:
            for depth, name in enumerate(levels):
                self._children[levels[:depth]].add(name)
            path = "/".join(levels)
            if (takeout_match := _TAKEOUT_ROOT.search(path)) and normalize_name(
                takeout_match[1]
            ) in TAKEOUT_MAIL_NAMES:
                self.takeout_roots.add(tuple(path[: takeout_match.end()].split("/")))
            elif account_match := _ACCOUNT_ROOT.search(path):
                self._account_roots.add(tuple(path[: account_match.end()].split("/")))
        self._child_roles = {
            parent: {self._get_child_role(parent, name) for name in names}
            for parent, names in self._children.items()
        }
        self._data_set_roots = {
            parent
            for parent, roles in self._child_roles.items()
            if FolderRole.JUNK in roles
            and not roles & {FolderRole.INBOX, FolderRole.TRASH, *_OUTGOING_ROLES}
            and any(map(_is_non_spam_name, self._children[parent]))
        }
        self._detect_account_roots()

    def _get_child_role(self, parent: Levels, name: str) -> FolderRole:
        """Return the role that `name` denotes under `parent`.

        Eudora's In and Out are common words, so they count only if its other folders are siblings.
        """
        if (
            name in _EUDORA_ROLES
            and "In" in (siblings := self._children[parent])
            and siblings & {"Out", "Junk", "Trash"}
        ):
            return _EUDORA_ROLES[name]
        return get_role_by_name(name)

    def _detect_account_roots(self) -> None:
        """Complete `_account_roots`, and set `maildir_roots` and `has_inbox`."""
        inbox_parents = {parent for parent, roles in self._child_roles.items() if FolderRole.INBOX in roles}
        path_based_roots = set(self._account_roots)
        # Takeout names each file after a label, and repeats the labels inside.
        self._account_roots |= self.takeout_roots | (
            inbox_parents - {root[:-1] for root in self.takeout_roots}
        )
        for levels in sorted(self.mail_folders - path_based_roots, key=len):
            if self.find_account_root(levels[:-1]) is None and self._is_maildir(levels):
                self.maildir_roots.add(levels)
                self._account_roots.add(levels)
        # Apple Mail stores a Gmail account's Inbox in All Mail, and leaves INBOX empty.
        is_gmail = any(parent and parent[-1] in GMAIL_PARENT_NAMES for parent in self._children)
        self.has_inbox = bool(inbox_parents or self.maildir_roots) or is_gmail
        # An account with an empty Inbox is identified by its other standard folders.
        for parent in sorted(self._child_roles, key=len):
            is_account = self._child_roles[parent] & {FolderRole.JUNK, FolderRole.TRASH, *_OUTGOING_ROLES}
            if (
                not (parent and is_account)
                or parent in self._data_set_roots
                or normalize_name(parent[-1]) in MAILING_LIST_NAMES
            ):
                continue
            if self.find_account_root(parent) is None and not any(
                root[:-1] == parent for root in self.takeout_roots
            ):
                self._account_roots.add(parent)

    def _is_maildir(self, levels: Levels) -> bool:
        """Return whether the non-empty folder `levels` is the root, and thus the Inbox, of a Maildir++."""
        children, roles = self._children.get(levels, set()), self._child_roles.get(levels, set())
        if inboxes := [
            (*levels, name) for name in children if self._get_child_role(levels, name) == FolderRole.INBOX
        ]:
            return self.mail_folders.isdisjoint(inboxes)
        if normalize_name(levels[-1]) == "maildir":
            return True
        if (
            get_role_by_name(levels[-1]) != FolderRole.NONE
            or normalize_name(levels[-1]) in MAILING_LIST_NAMES
        ):
            return False
        if roles & {FolderRole.TRASH, *_OUTGOING_ROLES}:
            return True
        if levels in self._data_set_roots or levels[-1].lower().endswith(_TABLE_SUFFIXES):
            return False
        # Mail clients capitalize Junk and Spam. Most data sets do not.
        return any(
            get_role_by_name(name) == FolderRole.JUNK and (len(children) == 1 or not name.startswith("spam"))
            for name in children
        )

    def find_account_root(self, levels: Levels) -> Levels | None:
        """Return the outermost account root at or above `levels`, or None."""
        return next(
            (levels[:depth] for depth in range(len(levels) + 1) if levels[:depth] in self._account_roots),
            None,
        )

    def get_role(self, levels: Levels, has_inbox: bool) -> FolderRole:
        """Return the role of the folder `levels`. `has_inbox` is as in `infer_roles`."""
        if (
            len(levels) > 1
            and levels[-2] in GMAIL_PARENT_NAMES
            and normalize_name(levels[-1]) in ALL_MAIL_NAMES
        ):
            # If there is an Inbox on disk, All Mail is a cache that may list mail since moved to Spam.
            is_duplicate = not has_inbox and FolderRole.INBOX in self._child_roles[levels[:-2]]
            return FolderRole.NONE if is_duplicate else FolderRole.ARCHIVE
        role = self._infer_role(levels)
        implies_ham = role in (FolderRole.OTHER, FolderRole.ARCHIVE)
        return (
            FolderRole.NONE
            if implies_ham and _is_spam_related(levels[len(self.find_account_root(levels) or ()) :])
            else role
        )

    def _infer_role(self, levels: Levels) -> FolderRole:
        """Return the role that results from the names between the account root and the end of `levels`."""
        if levels in self.maildir_roots:
            return FolderRole.INBOX
        role, can_set_role = FolderRole.OTHER, True
        for depth in range(len(self.find_account_root(levels) or ()), len(levels)):
            parent, name = levels[:depth], levels[depth]
            name_role = self._get_child_role(parent, name)
            if (
                parent in self._data_set_roots
                and parent not in self._account_roots
                and role == FolderRole.OTHER
            ):
                if name_role == FolderRole.JUNK or _is_non_spam_name(name):
                    return FolderRole.NONE
            elif role == FolderRole.JUNK:
                if _is_non_spam_name(name) or negates_junk(name):
                    return FolderRole.OTHER
            elif role == FolderRole.ARCHIVE:
                # An archive may mirror the account's folders, also under years, which normalize to "".
                if can_set_role and name_role in (FolderRole.JUNK, *_OUTGOING_ROLES):
                    role = name_role
                can_set_role = can_set_role and not normalize_name(name)
            elif role in (FolderRole.OTHER, FolderRole.INBOX):
                can_set_role = can_set_role or parent in self._account_roots
                if can_set_role and name_role != FolderRole.NONE:
                    role = name_role
                elif can_set_role and (
                    normalize_name(name) in VIRTUAL_FOLDER_NAMES
                    or (parent and parent[-1] in GMAIL_PARENT_NAMES)
                ):
                    return FolderRole.NONE
                else:
                    role, can_set_role = FolderRole.OTHER, name in GMAIL_PARENT_NAMES
        return role
