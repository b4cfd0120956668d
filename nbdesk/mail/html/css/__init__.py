"""The subset of CSS that determines whether text is visible."""
