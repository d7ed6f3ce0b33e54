import os
import ssl

import pytest
import trustme

from tests.install.support import Site


@pytest.fixture
def site(cli, scratch, monkeypatch):
    """Over https, with a certificate that the commands trust."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(scratch / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(scratch / "ca.pem"))
    with Site(context) as site:
        yield site


@pytest.fixture
def plain(site):
    with Site() as plain:
        yield plain
