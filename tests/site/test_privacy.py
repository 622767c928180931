import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings

from apps.bridge.models import Comment, VisitSignal
from tests.installation import eventually


def browse(visitor, slug):
    """Much of what a visitor can do, and all that nginx would normally log with their address."""
    return [
        visitor.get("/"),
        visitor.get(f"/{slug}/"),
        visitor.get("/missing/"),
        visitor.get("/static/site/missing.css"),
        visitor.post("/-/view", data={"page": slug, "referrer": f"http://{visitor.address}/"}),
        visitor.post("/-/feedback", data={"page": slug, "helpful": "yes"}),
        visitor.post("/-/comment", content="x" * 70_000),
        *(visitor.post("/-/comment", data={"page": slug, "body": "Hello"}) for _ in range(15)),
    ]


def test_no_cookie_is_set_and_no_address_is_stored(publish, visitor, served):
    slug = publish()
    answers = browse(visitor, slug)
    # Stopping the site also shows that the signals it still holds are written first.
    with served.without_site():
        answers.append(visitor.get("/unreachable/"))
    assert {answer.status_code for answer in answers} == {200, 204, 303, 404, 413, 429, 503}
    assert not any("Set-Cookie" in answer.headers for answer in answers)

    signals = list(VisitSignal.objects.filter(slug=slug).values())
    assert len(signals) == 2
    assert visitor.address not in str([signals, list(Comment.objects.values())])
    # Logs, nginx's cache and PostgreSQL's own files, its write-ahead log among them.
    folders = [settings.HOME.root, served.folder]
    search = ["grep", "-rlsF", "--devices=skip", "--exclude-dir=runtime"]
    assert subprocess.run([*search, visitor.address, *folders], capture_output=True).stdout == b""
    assert subprocess.run([*search, slug, *folders], capture_output=True).stdout != b""


def test_nginx_lets_no_cookie_through_in_either_direction(visitor, served):
    """The Console's cookies are sent to every port of its host, the site's included."""
    path = settings.HOME.socket("site")
    with served.without_site(), socket.socket(socket.AF_UNIX) as stand_in:
        path.unlink(missing_ok=True)
        stand_in.bind(str(path))
        path.chmod(0o666)
        stand_in.listen()
        stand_in.settimeout(45)
        with ThreadPoolExecutor() as pool:
            answer = pool.submit(visitor.get, "/page/", headers={"Cookie": "sessionid=secret"})
            with stand_in.accept()[0] as peer:
                request = peer.recv(4096)
                peer.sendall(b"HTTP/1.1 204 No Content\r\nSet-Cookie: sessionid=mine\r\n\r\n")
        path.unlink()
    assert request.startswith(b"GET /page/ ")
    assert b"secret" not in request
    assert answer.result().status_code == 204
    assert "Set-Cookie" not in answer.result().headers


def test_the_site_keeps_todays_salt_to_itself_and_discards_older_ones(publish, visitor):
    visitor.post("/-/view", data={"page": publish()})
    folder = settings.HOME.run("site")
    assert {stat.S_IMODE(salt.stat().st_mode) for salt in folder.glob("salt-*")} == {0o600}
    old = folder / "salt-2020-01-01"
    old.write_bytes(b"old")
    eventually(lambda: not old.exists())
