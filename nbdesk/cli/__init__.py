"""The command-line interface: a thin front end to the same services as the GUI."""
