"""One reader per mailbox format. `dispatch` selects it."""
