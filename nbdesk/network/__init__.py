"""All network access: IMAP, authentication and unsubscribe requests."""
