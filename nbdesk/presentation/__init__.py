"""User-facing text that the window and the command line share."""
