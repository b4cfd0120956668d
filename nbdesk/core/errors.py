"""The base class of errors whose message is shown to the user."""


class UserError(Exception):
    """An expected failure. Its message says what happened, to what, and what to do, in one line."""
