"""Writers for exported mailboxes."""
