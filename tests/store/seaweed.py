"""A real S3 server on loopback."""

import json
import secrets
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests import programs
from tests.installation import eventually, free_ports

BUCKET = "tests"
PARTS = ("master", "volume", "filer", "s3")
ONE_VOLUME = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}


@dataclass
class S3:
    endpoint: str
    credentials: Path
    secret: str

    def url(self, prefix, *, bucket=BUCKET, credentials=None):
        file = credentials or self.credentials
        return f"s3://{bucket}/{prefix}?endpoint={self.endpoint}&credentials={file}"

    def client(self):
        return boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            aws_access_key_id="tests",
            aws_secret_access_key=self.secret,
            region_name="us-east-1",
            config=Config(proxies={}, retries={"total_max_attempts": 1}, defaults_mode="legacy"),
        )


@contextmanager
def starting(folder):
    """Yield a function that waits until the server answers, and returns its `S3`."""
    ports = free_ports(8)
    s3 = S3(f"http://127.0.0.1:{ports[-2]}", folder / "credentials", secrets.token_hex())
    s3.credentials.touch(0o600)
    s3.credentials.write_text(
        f"[default]\naws_access_key_id = tests\naws_secret_access_key = {s3.secret}\n"
    )
    login = {"accessKey": "tests", "secretKey": s3.secret}
    identity = {"name": "tests", "credentials": [login], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            _command(ports), cwd=folder, env=ONE_VOLUME, stdout=log, stderr=log
        )

    def wait():
        client = s3.client()
        eventually(lambda: _takes_writes(client, process, folder))
        return s3

    try:
        yield wait
    finally:
        process.kill()
        process.wait()
        # It has no option to put these elsewhere.
        for part, port in zip(PARTS, ports[1::2], strict=True):
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)


def _command(ports):
    listeners = [f"-{part}.port{kind}" for part in PARTS for kind in ("", ".grpc")]
    return [
        *(programs.find("seaweedfs"), "server", "-s3", "-dir=.", "-s3.config=s3.json"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *(f"{listener}={port}" for listener, port in zip(listeners, ports, strict=True)),
        *("-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
        *("-master.peers=none", "-master.volumeSizeLimitMB=512", "-volume.max=32"),
        "-volume.minFreeSpace=0",
    ]


def _takes_writes(client, process, folder):
    assert process.poll() is None, (folder / "log").read_text()
    with suppress(BotoCoreError, ClientError):
        if not client.list_buckets()["Buckets"]:
            client.create_bucket(Bucket=BUCKET)
        return client.put_object(Bucket=BUCKET, Key="ready", Body=b"x" * 2000)
    return False
