"""Whatever a sender writes, the warnings can be found, stored and shown."""

from hypothesis import given, settings
from hypothesis import strategies as st

from nbdesk.mail.message import Anchor, Attachment, Message
from nbdesk.phishing.facts import PhishingFacts, extract_phishing_facts

PIECES = (
    *("bookshop", ".example", ".com", "Anna Keller", "orders", "mx.home.example", "https://", "www.", "xn--"),
    *(
        "; dmarc=fail",
        "; spf=pass",
        " by ",
        ".pdf",
        ".exe",
        "%",
        "%ff",
        "a" * 300,
        *".@-/\\:[]<>() \n\u202eоß1",
    ),
)
texts = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
headers = st.dictionaries(
    st.sampled_from(["authentication-results", "received", "list-id", "list-post", "to"]),
    st.lists(texts, min_size=1, max_size=3),
)


@settings(max_examples=300)
@given(headers, texts, texts, st.integers(-(10**10), 10**11), st.builds(Anchor, texts, texts), texts)
def test_any_message_can_be_examined(inbox, fields, name, address, date, anchor, file_name):
    attached = [Attachment(file_name, "application/pdf", 1)]
    message = Message(fields, "", name, address.lower(), date, "", "", (), (), attached, anchors=[anchor])
    facts = extract_phishing_facts([message])
    stored = PhishingFacts.from_bytes(facts.to_bytes(), 1)
    assert stored.senders == facts.senders and stored.rows == facts.rows
    for warning in inbox.compute_warnings(message):
        assert f"{warning.headline} {warning.detail_text}".isprintable() and len(warning.detail_text) < 300
