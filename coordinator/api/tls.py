"""The certificate that both servers present."""

import ssl
from pathlib import Path
from typing import NamedTuple

from coordinator.base.settings import Settings
from shardboard.errors import FailedPreconditionError


class Certificate(NamedTuple):
    chain: Path
    key: Path


def checked_certificate(settings: Settings) -> Certificate | None:
    """A server would report a bad one without naming its files, or stop to ask for a password."""
    chain, key = settings.tls_cert_file, settings.tls_key_file
    if not (chain or key):
        return None
    if not (chain and key):
        raise FailedPreconditionError("TLS needs both SHARDBOARD_TLS_CERT_FILE and SHARDBOARD_TLS_KEY_FILE")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(chain, key, password="")
    except OSError as fault:
        raise FailedPreconditionError(
            f"{chain} and {key} must be a PEM certificate and its unencrypted key: {fault.strerror}"
        ) from None
    return Certificate(chain, key)


def server_context(tls: Certificate | None, protocol: str) -> ssl.SSLContext | None:
    if tls is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tls.chain, tls.key)
    context.set_alpn_protocols([protocol])
    return context
