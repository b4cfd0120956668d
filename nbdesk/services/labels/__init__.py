"""Labels, categories, sender rules, skips, labels from external moves, and their history."""
