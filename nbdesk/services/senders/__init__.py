"""Per-sender summaries and unsubscribing."""
