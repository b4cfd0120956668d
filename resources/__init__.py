"""The icons, the style sheet and the sample mailbox."""
