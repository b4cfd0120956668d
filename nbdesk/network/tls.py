"""The TLS client context and its trusted certificate authorities."""

import ssl
from pathlib import Path


def create_tls_context(ca_file: Path | None = None) -> ssl.SSLContext:
    """Return a context that trusts only the CAs in `ca_file` or, if it is None, the system's trust store."""
    if ca_file:
        return ssl.create_default_context(cafile=ca_file)
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
