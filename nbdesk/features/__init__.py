"""Feature extraction: tokens, bigrams and header features, hashed to 32-bit keys."""
