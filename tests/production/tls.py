"""A certificate of the tests' own, and a client that trusts nothing else."""

import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

# Browsers send every name under .localhost to loopback.
SITE_HOST, CONSOLE_HOST = "www.bulkhead.localhost", "console.bulkhead.localhost"


@dataclass
class Certificate:
    file: Path
    key: Path

    @classmethod
    def make(cls, folder, hosts=(SITE_HOST, CONSOLE_HOST), days=2):
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name.from_rfc4514_string("CN=Bulkhead test")
        end = datetime.now(UTC) + timedelta(days=days)
        serial, start = x509.random_serial_number(), end - timedelta(days=30)
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), serial, start, end)
            .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, hosts)), critical=False)
            .sign(key, hashes.SHA256())
        )
        folder.mkdir(mode=0o700, exist_ok=True)
        made, pem = cls(folder / "fullchain.pem", folder / "key.pem"), serialization.Encoding.PEM
        made.file.write_bytes(certificate.public_bytes(pem))
        made.key.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        return made

    @property
    def options(self):
        hosts = ["--site-host", SITE_HOST, "--console-host", CONSOLE_HOST]
        return [*hosts, "--certificate", self.file, "--key", self.key, "--listen", "127.0.0.1"]

    def client(self, address="127.0.0.1"):
        context = ssl.create_default_context(cafile=self.file)
        return httpx.Client(transport=Loopback(verify=context, local_address=address), timeout=45)


class Loopback(httpx.HTTPTransport):
    """Checks the certificate against the address's host name, but connects to this machine."""

    def handle_request(self, request):
        extensions = request.extensions | {"sni_hostname": request.url.host}
        url = request.url.copy_with(host="127.0.0.1")
        return super().handle_request(
            httpx.Request(
                request.method,
                url,
                headers=request.headers,
                stream=request.stream,
                extensions=extensions,
            )
        )
