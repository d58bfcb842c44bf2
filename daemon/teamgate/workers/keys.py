"""The certificates of one group of machines: a private CA, and one key that all members share."""

import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from distributed.security import Security
from platformdirs import user_config_path

from teamgate.errors import UserError

CA, CERTIFICATE, KEY = "ca.pem", "member.pem", "member.key"
LIFE = timedelta(days=3650)
COPY = "Copy the folder that `teamgate worker --scheduler` made, with `scp -rp`"


def folder(named: str) -> Path:
    return Path(named).expanduser().resolve() if named else user_config_path("teamgate") / "keys"


def make(folder: Path) -> None:
    """The CA's own key is never written, so nobody can issue another certificate."""
    authority, member = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    files = {
        CA: _certificate(authority, authority),
        CERTIFICATE: _certificate(member, authority),
        KEY: member.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    }
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    for name, content in files.items():
        (draft / name).touch(mode=0o600)
        (draft / name).write_bytes(content)
    draft.rename(folder)


def security(folder: Path) -> Security:
    """With these, Dask demands a certificate of both ends and refuses plain TCP."""
    ca, certificate, key = (str(folder / name) for name in (CA, CERTIFICATE, KEY))
    try:
        ssl.create_default_context(cafile=ca).load_cert_chain(certificate, key)
    except OSError as error:
        raise UserError(f"no usable keys in {folder} ({error}). {COPY}") from error
    if (folder / KEY).stat().st_mode & 0o077:
        raise UserError(f"others can read the key; run `chmod 600 {key}`")
    roles = ("client", "scheduler", "worker")
    files = {f"tls_{role}_cert": certificate for role in roles} | {f"tls_{role}_key": key for role in roles}
    return Security(require_encryption=True, tls_min_version=ssl.TLSVersion.TLSv1_3, tls_ca_file=ca, **files)


def _certificate(key: ec.EllipticCurvePrivateKey, authority: ec.EllipticCurvePrivateKey) -> bytes:
    issuer, member = (x509.Name.from_rfc4514_string(f"CN=teamgate {name}") for name in ("CA", "member"))
    now = datetime.now(UTC)
    draft = x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=issuer if key is authority else member,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),  # another machine's clock may be behind
        not_valid_after=now + LIFE,
    ).add_extension(x509.BasicConstraints(ca=key is authority, path_length=None), critical=True)
    return draft.sign(authority, SHA256()).public_bytes(Encoding.PEM)
