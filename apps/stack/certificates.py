"""The TLS certificate. nginx has no privileges, so it gets a copy of the operator's files."""

import ssl
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from apps.core.configuration import TlsSettings
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import layout
from apps.stack.checks import AccessAttempt, CheckResult, on_path
from apps.stack.drift import Drift
from apps.stack.layout import ManagedPath
from apps.stack.parts import StackPart


def originals(tls: TlsSettings) -> dict[str, Path]:
    """By the names that nginx looks for beside its configuration."""
    return {"tls.crt": tls.certificate, "tls.key": tls.key}


def check(tls: TlsSettings) -> None:
    """Refuse files that nginx could not load, or that are for other names."""
    for path in originals(tls).values():
        if not path.is_file():
            raise Refusal(f"There is no file {path}. TLS needs a certificate and its key.")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(tls.certificate, tls.key, "")
    except OSError as error:
        raise Refusal(
            f"{tls.certificate} and {tls.key} are not a certificate and its key, in PEM and "
            f"without a passphrase: {error.strerror}"
        ) from error
    names, _ = _read(tls.certificate)
    for host in (tls.site_host, tls.console_host):
        if names.isdisjoint({host, f"*.{host.partition('.')[2]}"}):
            covered = ", ".join(sorted(names)) or "no host name"
            raise Refusal(f"{tls.certificate} is for {covered}, and not for {host}.")


def _read(path: Path) -> tuple[set[str], datetime]:
    from cryptography import x509  # Most commands never load it.

    certificate = x509.load_pem_x509_certificate(path.read_bytes())
    names = {
        name.lower()
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value.get_values_for_type(x509.DNSName)
    }
    return names, certificate.not_valid_after_utc


class TlsPart(StackPart):
    name = "certificate"

    def folders(self, home: Home) -> Iterator[ManagedPath]:
        if home.config.tls:
            yield ManagedPath(home.root / "acme", Account.OPERATOR, Account.OPERATOR, 0o755)

    def drift(self, home: Home) -> Iterator[Drift]:
        if (tls := home.config.tls) is None:
            return
        check(tls)
        for name, original in originals(tls).items():
            place = ManagedPath(home.etc / name, Account.OPERATOR, Account.NGINX, 0o640)
            wanted = original.read_bytes()
            if not place.path.exists() or place.path.read_bytes() != wanted:
                copy = partial(layout.write, home, place, wanted)
                yield Drift(f"{place.path} is not a copy of {original}.", copy)
            if place.path.exists():
                yield from layout.permission_drift(home, place)

    def attempts(self, home: Home, account: Account) -> Iterator[AccessAttempt]:
        if home.config.tls and home.isolated:
            yield on_path(account, "read", home.etc / "tls.key", Account.NGINX)

    def checks(self, home: Home) -> Iterator[CheckResult]:
        if tls := home.config.tls:
            # Not a reason to refuse: the Console's own work must go on while someone renews it.
            _, end = _read(tls.certificate)
            expired = [f"{tls.certificate} expired on {end:%F}. Renew it."]
            problems = expired if end < datetime.now(UTC) else []
            yield CheckResult.of(self.name, problems, f"It is valid until {end:%F}.")
