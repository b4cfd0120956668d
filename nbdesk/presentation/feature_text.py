"""The description of where a feature occurs."""

from nbdesk.services.explain.explanation import FeatureUsage


def format_feature_usage(usage: FeatureUsage) -> str:
    """Describe how many spam and ham messages contain the feature of `usage`."""
    if len(usage.ids) <= 1:
        return "In no other message. Its weight comes from parts that other mail shares."
    if not usage.spam_count + usage.ham_count:
        return f"Learned from {len(usage.ids):,} unlabelled messages"
    return (
        f"In {usage.spam_count:,} of your {usage.total_spam_count:,} spam "
        f"and {usage.ham_count:,} of your {usage.total_ham_count:,} ham"
    )
