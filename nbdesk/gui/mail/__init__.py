"""The mail page: the message list, the reader and the evidence panel."""
