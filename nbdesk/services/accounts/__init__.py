"""IMAP accounts as sources: settings, folders and credentials."""
