"""Dialogs, one per module, and the forms and panels that they contain."""
