"""Whom teamgate's own connections trust."""

import os
import ssl
from functools import cache

import truststore

# The agent CLIs and the usual tools read these, so a company's own authority is likely to be in one.
BUNDLES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CODEX_CA_CERTIFICATE")


@cache
def context() -> ssl.SSLContext:
    """The system's authorities, which on macOS are in the Keychain, and those that the user has named."""
    made = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for bundle in (os.environ.get(name, "") for name in BUNDLES):
        if os.access(bundle, os.R_OK):
            made.load_verify_locations(bundle)
    return made
