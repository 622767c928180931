"""What TLS and further workers add to the stack."""

from collections.abc import Iterator

from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import services
from apps.stack.drift import Drift
from apps.stack.layout import Place
from apps.stack.parts import Part
from apps.stack.production import certificates
from apps.stack.verification.attempts import Attempt, on_path
from apps.stack.verification.checks import Check


class Production(Part):
    name = "certificate"

    def services(self, home: Home) -> Iterator[services.Service]:
        for number in range(2, home.config.workers + 1):
            yield services.worker(f"worker-{number}")

    def folders(self, home: Home) -> Iterator[Place]:
        if home.config.tls:
            yield Place(home.root / "acme", Account.OPERATOR, Account.OPERATOR, 0o755)

    def drift(self, home: Home) -> Iterator[Drift]:
        if home.config.tls:
            yield from certificates.drift(home, home.config.tls)

    def attempts(self, home: Home, account: Account) -> Iterator[Attempt]:
        if home.config.tls and home.isolated:
            yield on_path(account, "read", home.etc / "tls.key", Account.NGINX)

    def checks(self, home: Home) -> Iterator[Check]:
        if tls := home.config.tls:
            valid = f"It is valid until {certificates.expiry(tls):%F}."
            yield Check.of(self.name, certificates.problems(tls), valid)
