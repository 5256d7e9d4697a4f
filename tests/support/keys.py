"""API keys and certificates for the tests of access."""

import pytest
import trustme

from coordinator.api.access.keys import ApiKey, digest_of, edit_keys, new_secret


@pytest.fixture
def keys_file(tmp_path):
    edit_keys(tmp_path / "keys.json", lambda keys: keys)
    return tmp_path / "keys.json"


def add_key(path, name, *scopes, **limits):
    secret = new_secret()
    edit_keys(
        path, lambda keys: [*keys, ApiKey(name=name, sha256=digest_of(secret), scopes=scopes, **limits)]
    )
    return secret


@pytest.fixture
def pem(tmp_path):
    """The paths of an authority, and of a certificate for 127.0.0.1 that it signed, with its key."""
    authority, paths = trustme.CA(), {name: tmp_path / f"{name}.pem" for name in ("ca", "cert", "key")}
    issued = authority.issue_cert("127.0.0.1")
    for name, blob in zip(
        paths, (authority.cert_pem, *issued.cert_chain_pems, issued.private_key_pem), strict=True
    ):
        blob.write_to_path(paths[name])
    return paths
