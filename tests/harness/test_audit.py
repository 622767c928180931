import base64
import hashlib
import io
import json
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.harness import audit
from tests.harness.strategies import on_files
from tests.programs import need
from tests.strategies import made_of


def pack(files, **manifest):
    files = {"package.json": json.dumps({"name": "@a/b", "version": "1.0.0", **manifest})} | files
    with tarfile.open("b.tgz", "w:gz") as archive:
        for name, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            (member := tarfile.TarInfo(f"package/{name}")).size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return (
        "sha512-" + base64.b64encode(hashlib.sha512(Path("b.tgz").read_bytes()).digest()).decode()
    )


@pytest.mark.parametrize(
    ("code", "kinds"),
    [
        ("eval(text)", ["eval"]),
        ("const f = new Function('a', text)", ["eval"]),
        ("import { spawn } from 'node:child_process'", ["process"]),
        ("await pi.exec('ls', [])", ["process"]),
        ("read(join(home, '.ssh'))", ["credentials"]),
        ("read('.pi/agent/auth.json')", ["credentials"]),
        ("fetch(url, {body: process.env.OPENAI_API_KEY})", ["credentials", "network"]),
        ('const h = require("https")', ["network"]),
        ("pattern.exec(text); retrieval(); prefetch(); config.aws; isFunction(x)", []),
    ],
)
def test_signs_are_found_with_their_place(agent, code, kinds):
    pack({"lib/x.js": f"// first\n{code}\n"})
    report = agent.do("audit b.tgz")
    assert [tuple(f.values()) for f in report["findings"]] == [
        (k, "lib/x.js", 2, code) for k in kinds
    ]
    assert report["complete"]


@pytest.mark.parametrize(
    ("files", "manifest", "gap"),
    [
        ({"a.node": b"\x7fELF\0"}, {}, "a.node is binary"),
        ({"a.js": "x" * 2000}, {}, "was not read"),
        ({"a.js": "require('child' + suffix)"}, {}, "computed"),
        ({"a.js": "var _0x1a2b = 1"}, {}, "obfuscated"),
        ({}, {"dependencies": {"left-pad": "1"}}, "left-pad"),
        (dict.fromkeys("abcdef", ""), {}, "Reading stopped"),
        ({"a.js": " " * 10**6}, {}, "Reading stopped"),
    ],
)
def test_the_audit_says_what_it_could_not_see(agent, monkeypatch, files, manifest, gap):
    monkeypatch.setattr(audit, "MAX_FILE_BYTES", 1000)
    monkeypatch.setattr(audit, "MAX_FILES", 5)
    monkeypatch.setattr(audit, "MAX_TOTAL_BYTES", 10**5)
    pack(files, **manifest)
    result = agent.run("audit b.tgz --strict")
    assert gap in result.out.partition("Coverage was incomplete")[2]
    assert result.code == 1


def test_a_receipt_is_never_overwritten(agent):
    integrity = pack({})
    agent.do("audit b.tgz")
    receipt = "alfred-pi/audit-receipts/%40a%2Fb%401.0.0.json"
    assert agent.read(receipt)["integrity"] == integrity
    assert agent.do("audit b.tgz")["matches_receipt"]
    pack({"new.js": ""})
    assert "had other content" in agent.refused("audit b.tgz")


def test_a_package_is_fetched_by_npm_and_nothing_of_it_runs(agent, provider, tmp_path, monkeypatch):
    scripts = dict.fromkeys(("postinstall", "prepare"), f"touch {tmp_path}/ran")
    dist = {
        "integrity": pack({"../../out.js": ""}, scripts=scripts),
        "tarball": f"{provider.origin}/b.tgz",
    }
    version = {"name": "@a/b", "version": "1.0.0", "dist": dist, "scripts": scripts}
    listing = {"name": "@a/b", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    provider.pages = {"/@a%2fb": listing, "/b.tgz": Path("b.tgz").read_bytes()}
    need("pi")  # It brings npm.
    monkeypatch.setenv("npm_config_registry", provider.origin)
    report = agent.do("audit npm:@a/b")
    assert report["integrity"] == dist["integrity"]
    kinds = [finding["kind"] for finding in report["findings"]]
    assert kinds == ["install script", "install script", "unsafe path"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "source", [".", "user/repo", "a@file:.", "a@.", "gone.tgz", "cut.tgz", "text"]
)
def test_what_is_not_a_package_is_refused(agent, provider, monkeypatch, source):
    need("pi")  # It brings npm.
    monkeypatch.setenv("npm_config_registry", provider.origin)
    pack({"a": "".join(map(str, range(9000)))})
    Path("cut.tgz").write_bytes(Path("b.tgz").read_bytes()[:-500])
    Path("text").write_text("hello")
    assert "npm" in agent.refused(f"audit {source}")
    assert provider.requests == []


def archive_of(name, **pax_headers):
    buffer, manifest = io.BytesIO(), b'{"name": "a", "version": "1"}'
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in (("package/package.json", manifest), (name, b"eval(a)")):
            (member := tarfile.TarInfo(path)).size = len(content)
            member.pax_headers = {} if content is manifest else pax_headers
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@on_files(100)
@given(made_of("package", "/", "/", "..", ".", "a.js", "\\", "é", "\udcff", "x" * 99, most=6))
def test_a_file_is_searched_under_any_name_and_one_that_leaves_is_named(project, name):
    (path := project / "a.tar").write_bytes(archive_of(f"{name}.js"))

    kinds = [sign.kind for sign in audit.inspect(path).findings]

    leaves = name.startswith("/") or ".." in f"{name}.js".split("/")
    assert kinds == ["unsafe path"] * leaves + ["eval"]


@on_files(150)
@given(
    st.dictionaries(
        st.sampled_from(["size", "path", "hdrcharset", "GNU.sparse.map", "GNU.sparse.size"]),
        st.sampled_from(["", "x", "-9", "0,3", "9" * 30]),
        max_size=2,
    ),
    st.integers(0, 3000),
    st.binary(max_size=2),
)
@example({"size": "9" * 30}, 0, b"")
def test_a_damaged_tarball_gives_an_audit_or_a_refusal(project, headers, at, patch):
    content = archive_of("package/a.js", **headers)
    (path := project / "a.tar").write_bytes(content[:at] + patch + content[at + len(patch) :])

    with suppress(Refusal):
        assert audit.inspect(path).name


def test_the_longest_name_that_npm_allows_gets_a_receipt_of_its_own(agent):
    receipts = set()
    for version in ("1.0.0-" + "a" * 30, "1.0.0-" + "a" * 31):
        pack({}, name="@a/" + "b" * 211, version=version)
        receipts.add(agent.do("audit b.tgz")["receipt"])
    assert len(receipts) == 2
