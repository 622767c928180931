import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from hypothesis import given
from hypothesis import strategies as st

from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.workspace import actions, files, notes


@pytest.mark.parametrize(
    ("given", "safe"),
    [
        ("Leads Espan\u0303a 5%.csv", "Leads España 5%.csv"),
        ("顧客.xlsx", "顧客.xlsx"),
        ("../../.memory.md", "memory.md"),
        ("C:\\Users\\ana\\a.csv", "a.csv"),
        ("-rf $(x);`y`.sh", "rf _(x)__y_.sh"),
        ("Q3 P&L (final).xlsx", "Q3 P&L (final).xlsx"),
        ("Ana's #2 [v1] – 5€.csv", "Ana's #2 [v1] – 5€.csv"),  # noqa: RUF001
        ("a\nb\u202efdp.exe", "a_b_fdp.exe"),
        ("..", "upload"),
        (".env", "upload.env"),
        ("é" * 300 + ".tar.gz", "é" * 96 + ".tar.gz"),
    ],
)
def test_a_name_is_made_safe(given, safe):
    assert files.safe_name(given) == safe


def test_a_member_uploads_and_a_viewer_may_not(workspace, console):
    def upload(client, name):
        return client.post(
            "/agent/files/", {"file": SimpleUploadedFile(name, b"\0\xff")}, follow=True
        )

    assert "as uploads/Año 1.bin" in upload(console("member"), "Año 1.bin").text
    assert (workspace / "uploads/Año 1.bin").read_bytes() == b"\0\xff"
    assert (workspace / "uploads/Año 1.bin").stat().st_uid == workspace.stat().st_uid
    assert "the-member: Uploaded `uploads/Año 1.bin`" in notes.stored_progress()
    assert "Only a member" in upload(console("viewer"), "no.bin").text
    assert not (workspace / "uploads/no.bin").exists()


def test_uploads_of_one_name_overwrite_nothing(workspace, put):
    target = put("scratch/precious", "kept")
    (workspace / "uploads/same.tar.gz").symlink_to(target)

    def upload(number):
        return files.save_upload("same.tar.gz", 1, [str(number).encode()])

    with ThreadPoolExecutor(6) as pool:
        names = list(pool.map(upload, range(6)))
    assert sorted(names) == [f"same-{number}.tar.gz" for number in range(2, 8)]
    assert [(workspace / "uploads" / name).read_text() for name in names] == list("012345")
    assert target.read_text() == "kept"


def test_an_upload_that_is_cut_short_leaves_nothing(workspace):
    before = set((workspace / "uploads").iterdir())
    with pytest.raises(Refusal, match="Only part of cut"):
        files.save_upload("cut.csv", 10, [b"12345"])
    assert set((workspace / "uploads").iterdir()) == before


def test_a_name_that_resembles_a_credential_is_no_reason_to_report_a_failure(workspace):
    name = "sk-Quarterly-figures-for-the-board-2024.csv"
    assert actions.upload_file(name, 1, chunks=[b"x"], by=OPERATOR) == name
    assert "operator: Uploaded `uploads/[redacted].csv`" in notes.stored_progress()


NAME_PIECES = ["..", ".", "-", " ", "/", "\\", ".tar", ".gz", "é" * 99, "a"]


@given(st.lists(st.sampled_from(NAME_PIECES) | st.characters(), max_size=8).map("".join))
def test_any_name_becomes_a_visible_file_that_a_shell_reads_as_it_is(given_name):
    name = files.safe_name(given_name)
    assert 0 < len(name.encode()) <= files.MAX_NAME_LENGTH
    assert name.isprintable()
    assert name[0] not in ".- "
    assert set("/$`*~").isdisjoint(name)
    assert shlex.split(f'"{name}"') == [name]
