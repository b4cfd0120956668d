"""The table of commands and keyboard shortcuts, from which the menus and the shortcut help are built."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget


class Command(NamedTuple):
    """A menu item. `name` is its key in `CommandRegistry`."""

    name: str
    text: str
    shortcuts: tuple[str, ...] = ()


# None is a separator. A name that ends in "menu" is a submenu, which its controller populates.
MENUS: dict[str, list[Command | None]] = {
    "&File": [
        Command("import_files", "Import files…", ("Ctrl+I",)),
        Command("import_folder", "Import a folder…", ("Ctrl+Shift+I",)),
        Command("add_account", "Add a mail account…"),
        Command("export", "Export…", ("Ctrl+E",)),
        None,
        Command("new", "New library…", ("Ctrl+N",)),
        Command("open", "Open library…", ("Ctrl+O",)),
        Command("recent_menu", "Recent libraries"),
        Command("sample", "Try the sample mailbox"),
        Command("back_up", "Back up…"),
        None,
        Command("quit", "Quit", ("Ctrl+Q",)),
    ],
    "&Edit": [
        Command("undo", "Undo", ("Ctrl+Z",)),
        Command("redo", "Redo", ("Ctrl+Shift+Z", "Ctrl+Y")),
        None,
        Command("select_all", "Select all", ("Ctrl+A",)),
        Command("search", "Search", ("/", "Ctrl+F")),
    ],
    "&Message": [
        Command("spam", "Label spam", ("S",)),
        Command("ham", "Label ham", ("H",)),
        Command("unlabel", "Remove the label", ("U",)),
        Command("accept", "Accept the prediction", ("A",)),
        Command("confirm", "Keep the label", ("C",)),
        Command("skip", "Skip", ("Space",)),
        Command("alike", "Also label look-alikes", ("L",)),
        None,
        Command("archive", "Archive…", ("Y",)),
        Command("move_to", "Move to a folder…", ("M",)),
        Command("category_menu", "File in a category"),
        Command("rule_menu", "Sender rule"),
        Command("unsubscribe", "Unsubscribe…"),
        None,
        Command("next", "Next message", ("J",)),
        Command("previous", "Previous message", ("K",)),
    ],
    "&View": [
        Command("overview", "Overview", ("Ctrl+Shift+O",)),
        Command("review", "Review", ("Ctrl+1",)),
        Command("senders", "Senders", ("Ctrl+Shift+S",)),
        Command("all", "All mail", ("Ctrl+2",)),
        Command("likely-spam", "Likely spam", ("Ctrl+3",)),
        Command("unsure", "Unsure", ("Ctrl+4",)),
        Command("likely-ham", "Likely ham", ("Ctrl+5",)),
        Command("doubtful", "Doubtful labels", ("Ctrl+6",)),
        Command("insights", "Insights", ("Ctrl+7",)),
        Command("words", "Words", ("Ctrl+8",)),
        Command("try", "Try a message", ("Ctrl+T",)),
        Command("history", "History", ("Ctrl+9",)),
        None,
        Command("update_list", "Update the list", ("R",)),
        Command("evidence", "Show the evidence", ("E",)),
        None,
        Command("larger", "Larger text", ("Ctrl++", "Ctrl+=")),
        Command("smaller", "Smaller text", ("Ctrl+-",)),
        Command("normal_size", "Normal text size", ("Ctrl+0",)),
        Command("colours_menu", "Light or dark"),
    ],
    "&Source": [
        Command("refresh", "Refresh", ("F5",)),
        Command("watch", "Watch for new mail"),
        Command("role_menu", "This folder is"),
        None,
        Command("keep_clean", "Keep it clean…"),
        Command("file_here", "File new mail in this folder…"),
        Command("move_spam", "Move spam to Junk…"),
        Command("rescue_ham", "Rescue ham from Junk…"),
        Command("account", "Account settings…"),
        None,
        Command("receipt", "Show the receipt…"),
        Command("remove_source", "Remove from the library…"),
    ],
    "M&odel": [
        Command("accept_all", "Accept predictions…", ("Ctrl+Shift+A",)),
        None,
        Command("model", "Model and caution…", ("Ctrl+,",)),
        Command("rules", "Sender rules…"),
        Command("categories", "Categories…"),
    ],
    "&Help": [
        Command("guide", "User guide", ("F1",)),
        Command("keys", "Keys and search", ("?",)),
        Command("desktop_entry", "Add to the applications menu"),
        Command("about", "About nbdesk"),
    ],
}


class CommandRegistry(dict[str, QAction]):
    """The `QAction` of each command in `MENUS`, by name, and the menus that contain them."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__()
        self.menus = {title: QMenu(title, parent) for title in MENUS}
        self.submenus: dict[str, QMenu] = {}
        for title, commands in MENUS.items():
            menu = self.menus[title]
            for command in commands:
                if command is None:
                    menu.addSeparator()
                elif command.name.endswith("menu"):
                    self.submenus[command.name] = menu.addMenu(command.text)
                    self[command.name] = self.submenus[command.name].menuAction()
                else:
                    self[command.name] = action = menu.addAction(command.text)
                    action.setShortcuts([QKeySequence(shortcut) for shortcut in command.shortcuts])
                    # With auto-repeat, a held key would label one message after another.
                    action.setAutoRepeat(command.name in ("next", "previous"))

    def connect_handlers(self, handlers: Mapping[str, Callable[[], object]]) -> None:
        """Connect each of `handlers`, keyed by command name, to its action. Handlers take no arguments."""
        for name, handler in handlers.items():
            self[name].triggered.connect(lambda _=False, handler=handler: handler())
