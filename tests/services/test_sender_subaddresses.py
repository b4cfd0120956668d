"""Grouping senders whose addresses differ only in a "+tag"."""

from nbdesk.presentation.sender_listing import SenderListing
from tests.support.forged_mail import build_shop_message, import_mailbox_and_train


def test_subaddresses_are_one_sender_and_not_a_list(library):
    addresses = [*(f"notice+{tag}@club.example" for tag in "abcde"), "+4411@sms.example", "+4422@sms.example"]
    senders = SenderListing(
        library,
        import_mailbox_and_train(library, Inbox=[build_shop_message(address) for address in addresses]),
    )
    assert dict(zip(senders.keys, senders.message_counts.tolist(), strict=True)) == {
        "notice@club.example": 5,
        "+4411@sms.example": 1,
        "+4422@sms.example": 1,
    }
    assert not senders.is_list.any()
