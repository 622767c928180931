import os
import re
from contextlib import suppress
from dataclasses import astuple
from datetime import timedelta
from urllib.parse import quote, unquote

import httpx
import pytest
from django.utils import timezone
from hypothesis import HealthCheck, assume, example, given, settings
from hypothesis import strategies as st

from apps.console import staff
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR, StaffRole
from apps.core.errors import Refusal
from apps.workspace import downloads
from tests.workspace import desk, memory_use


def test_only_a_name_inside_downloads_can_be_registered(workspace, subtests):
    for path in [
        "../.memory.md",
        "downloads/../x",
        "/etc/hostname",
        "downloads",
        "",
        "a\r\nb",
        "\udce9",
    ]:
        with (
            subtests.test(ascii(path)),
            pytest.raises(Refusal, match=r"not a file inside|Rename the file"),
        ):
            downloads.add_download(path, by=OPERATOR)


def test_links_pipes_folders_and_missing_files_are_refused(workspace, put):
    secret = put("scratch/secret.txt", "x")
    put("downloads/folder/a.txt", "x")
    (workspace / "downloads/link.txt").symlink_to(secret)
    (workspace / "downloads/linked").symlink_to(secret.parent)
    os.mkfifo(workspace / "downloads/pipe")
    os.chown(workspace / "downloads/pipe", workspace.stat().st_uid, -1)
    for name, why in {
        "link.txt": "symbolic link",
        "linked/secret.txt": "symbolic link",
        "pipe": "not an ordinary file",
        "folder": "not an ordinary file",
        "gone.txt": "does not exist",
    }.items():
        with pytest.raises(Refusal, match=why):
            downloads.add_download(name, by=OPERATOR)
    assert secret.stat().st_mode & 0o777 == 0o600


def test_every_spelling_of_a_path_is_one_download(workspace, put):
    path = put("downloads/q/a.csv", "x")
    spellings = ["q/a.csv", "./downloads/q/a.csv", str(path), str(path.resolve())]
    assert len({downloads.add_download(each, by=OPERATOR).url for each in spellings}) == 1


PATH_PIECES = [
    "a",
    "downloads",
    "/",
    "/",
    ".",
    "..",
    "%2e",
    " ",
    "?",
    "#",
    "\\",
    "é",
    "\0",
    "\ud800",
]
PATH_PIECES += ["b" * 250 + "/"] * 2


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PATH_PIECES), max_size=5).map("".join))
@example("/".join(["b" * 250] * 5))
@example("\ud800")
def test_a_path_is_refused_or_its_link_leads_nginx_to_that_file(put, workspace, client, path):
    path = f"downloads/any/{path}x"
    with suppress(ValueError, OSError):
        if ".." not in path:
            put(path, "x")
    try:
        download = downloads.add_download(path, by=OPERATOR)
    except Refusal:
        return
    url, _ = astuple(downloads.share_download(download.pk, 1, by=OPERATOR))
    handed = unquote(client.get(url)["X-Accel-Redirect"]).removeprefix("/-/")
    assert ".." not in handed.split("/")
    assert (workspace / handed).samefile(workspace / path)


def test_no_link_works_with_a_character_changed(put):
    put("downloads/a.csv", "one")
    url, _ = astuple(
        downloads.share_download(downloads.add_download("a.csv", by=OPERATOR).pk, 1, by=OPERATOR)
    )
    token = url.split("/")[-2]
    assert downloads.linked(token).path == "a.csv"

    @given(st.integers(0, len(token)), st.integers(0, 3), st.text("aA0~.-_=é", max_size=3))
    def tamper(at, length, text):
        assume((changed := token[:at] + text + token[at + length :]) != token)
        with pytest.raises(Refusal, match="not valid"):
            downloads.linked(changed)

    tamper()


def test_a_link_ends_with_its_time_its_content_or_its_download(put, client, monkeypatch):
    put("downloads/a.csv", "one")
    download = downloads.add_download("a.csv", by=OPERATOR)
    with pytest.raises(Refusal, match="may not make a link"):
        downloads.share_download(download.pk, 1, by=AGENT)
    url, expires = astuple(downloads.share_download(download.pk, 1, by=OPERATOR))
    assert client.get(url)["X-Accel-Redirect"] == "/-/downloads/a.csv"
    assert client.get(url.replace("/shared/", "/shared/x")).status_code == 403
    with monkeypatch.context() as later:
        later.setattr(timezone, "now", lambda: expires + timedelta(seconds=1))
        assert "expired" in client.get(url).text
    put("downloads/a.csv", "another")
    assert "has changed" in client.get(url).text
    url, _ = astuple(downloads.share_download(download.pk, 1, by=OPERATOR))
    downloads.withdraw_download(download.pk, by=OPERATOR, confirm=agreed)
    assert client.get(url).status_code == 403


@pytest.mark.parametrize(
    "change", [{"active": False}, {"role": StaffRole.VIEWER}, {"apps": ["crm"]}]
)
def test_a_link_ends_when_its_maker_could_no_longer_make_it(put, client, change):
    put("downloads/a.csv", "one")
    maker = staff.add_staff("mia", StaffRole.MEMBER, None, by=OPERATOR).actor
    theirs, operators = (
        downloads.share_download(downloads.add_download("a.csv", by=OPERATOR).pk, 1, by=by).url
        for by in (maker, OPERATOR)
    )
    assert client.get(theirs).status_code == 200
    staff.change_staff("mia", **change, by=OPERATOR, confirm=agreed)
    assert (client.get(theirs).status_code, client.get(operators).status_code) == (403, 200)


def registered(stack, name, content):
    desk.put(stack.home, f"downloads/{name}", content)
    with stack.superuser("console_db") as owner:
        adding = "INSERT INTO workspace_download (path, added_at) VALUES (%s, now()) RETURNING id"
        (number,) = owner.execute(adding, [name]).fetchone()
    return f"{stack.console_url}/downloads/{number}/{quote(name.rpartition('/')[2])}"


def test_nginx_serves_ranges_to_staff_and_to_a_link_alone(stack, olive):
    desk.put(stack.home, "downloads/Leads España.csv", "0123456789")
    url = stack.run("download", "add", "downloads/Leads España.csv")["url"]
    part = olive.get(url, headers={"Range": "bytes=2-4"})
    assert (part.status_code, part.text) == (206, "234")
    assert part.headers["Content-Disposition"].endswith("utf-8''Leads%20Espa%C3%B1a.csv")
    assert "/login/" in httpx.get(url).headers["Location"]
    number = url.split("/")[-2]
    shown = olive.post(f"/agent/files/{number}/link/", data={"hours": 1}).text
    assert httpx.get(re.search(r'value="(http[^"]+/shared/[^"]+)', shown)[1]).text == "0123456789"


@pytest.mark.parametrize(
    "name", ["100%.txt", "a%20b%2e%2e.txt", "q/what? #1+1;.txt", 'say "hi".txt']
)
def test_an_awkward_name_is_kept(stack, olive, name):
    reply = olive.get(registered(stack, name, name))
    assert reply.text == name
    base = name.rpartition("/")[2].replace('"', '\\"')
    assert reply.headers["Content-Disposition"] == f'attachment; filename="{base}"'


def test_html_is_never_rendered(stack, olive):
    headers = olive.get(registered(stack, "page.html", "<script>1</script>")).headers
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["Content-Disposition"].startswith("attachment")
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert headers["Content-Security-Policy"].startswith("sandbox")


def test_nothing_else_in_the_folder_is_served(stack, olive):
    url = registered(stack, "swapped.txt", "fine")
    other = desk.put(stack.home, "downloads/unregistered.txt", "private")
    other.chmod(0o644)
    assert olive.get(url.replace("swapped", "unregistered")).status_code == 404
    assert olive.get("/-/downloads/unregistered.txt").status_code == 404
    (stack.home.downloads / "swapped.txt").unlink()
    (stack.home.downloads / "swapped.txt").symlink_to("unregistered.txt")
    assert "symbolic link" in olive.get(url).text


def test_a_large_file_passes_both_ways_in_flat_memory(stack, olive, tmp_path):
    passage = memory_use.round_trip(stack, olive, tmp_path, megabytes=96)
    assert passage.arrived_whole
    assert max(passage.growth_mb.values()) < 40, passage.growth_mb


def test_a_file_that_is_handed_back_again_comes_first_with_a_new_date(put):
    for name in ("a.csv", "b.csv"):
        put(f"downloads/{name}", "one")
    first, second = (downloads.add_download(name, by=AGENT) for name in ("a.csv", "b.csv"))
    put("downloads/a.csv", "corrected")
    downloads.add_download("a.csv", by=AGENT)
    again, _ = downloads.list_downloads(by=OPERATOR)
    assert (again.url, again.added_at > second.added_at) == (first.url, True)


def test_staff_open_and_withdraw_only_the_file_that_they_were_shown(put, console):
    put("downloads/a.csv", "totals")
    admin, pk = console("admin"), downloads.add_download("a.csv", by=AGENT).pk

    def form():
        [(listed, _)] = admin.get("/agent/files/").context["downloads"]
        return {"label": "internal", "version": listed.version}

    stale = form()
    put("downloads/a.csv", "every salary")
    assert "has changed since" in admin.post(f"/agent/files/{pk}/label/", stale).text
    assert downloads.find(pk).label == "unlabelled"
    admin.post(f"/agent/files/{pk}/label/", form())
    assert downloads.find(pk).label == "internal"

    asked = admin.post(f"/agent/files/{pk}/withdraw/")
    assert ("Withdraw a.csv?" in asked.text, downloads.served().count()) == (True, 1)
    admin.post(f"/agent/files/{pk}/withdraw/", {"confirmed": asked.context["digest"]})
    assert not downloads.served().exists()
