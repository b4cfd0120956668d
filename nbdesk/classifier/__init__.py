"""Classification of one message without an open library, from trained weights, sender rules and cut-offs."""
