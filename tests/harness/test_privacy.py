import json
import shlex
import subprocess
import sys

from tests.harness.sessions import spend
from tests.harness.test_audit import pack
from tests.harness.test_cli import every_command

LOCAL = """
    onboard --status | doctor --offline --fix | health | usage | budget 1 | install
    provider add b --url {url} | provider set b --header 'X-A: b' | provider list | key set b
    key list | key remove b | model add b m | model set b m --reasoning | model list
    model remove b m | provider remove b | default acme small | package add npm:x | package list
    package remove npm:x | backup list | backup diff latest | backup restore latest
    backup pin latest | backup unpin latest | backup delete latest | profile set p acme/small
    profile use p | profile list | fallback status | fallback back | fallback off
    profile remove p | pack list | pack enable bulkhead | pack disable bulkhead | autopilot on
    autopilot status | autopilot explain sql | autopilot off | persona alfred | memory on
    memory add x | memory show | memory clear | memory off | audit b.tgz | docs build docs site
    sonar --url {url} | uninstall | erase
"""
ASKING = """
    doctor | model discover acme | onboard --preset vllm --url {url}
    catalog search --url {url}/c | catalog fill --refresh | update check --url {url}/u
"""

# An audit hook can't be removed, so the commands run in a process of their own.
WATCHED = """
import contextlib, io, json, sys
from apps.harness import cli

seen = []
def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        seen.append("%s:%s" % arguments[1][:2])
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        seen.append("%s:%s" % (*arguments, "")[:2])
    elif event in ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"):
        seen.append(event)
sys.addaudithook(watch)

results = []
for argv, stdin in json.load(sys.stdin):
    sys.stdin = io.TextIOWrapper(io.BytesIO(stdin.encode()))
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            cli.main(argv)
    except SystemExit as stop:
        results.append([stop.code, sorted(set(seen))])
    seen.clear()
print(json.dumps(results))
"""


def split(text, url):
    return [line.strip() for line in text.format(url=url).strip().replace("\n", "|").split("|")]


def watched(runs):
    done = subprocess.run(
        [sys.executable, "-c", WATCHED], input=json.dumps(runs), capture_output=True, text=True
    )
    return json.loads(done.stdout or done.stderr)


def test_no_command_opens_a_connection_that_was_not_asked_for(agent, acme):
    local, asking = split(LOCAL, acme.url), split(ASKING, acme.url)
    assert [
        c for c in every_command() if not any(line.startswith(c) for line in local + asking)
    ] == []
    acme.pages |= {"/v1/c": {"a": {"models": {}}}, "/v1/u": {"version": "1"}}
    agent.write("../project/docs/a.md", "![](https://example.com/a.png)")
    spend(agent, 1)
    pack({})
    lines = asking + local
    results = dict(
        zip(lines, watched([([*shlex.split(line), "--yes"], "key") for line in lines]), strict=True)
    )
    assert results.pop("fallback back") == [1, []]
    provider = acme.origin.removeprefix("http://")
    assert results == {line: [0, [provider] if line in asking else []] for line in results}


def test_a_turn_opens_no_connection(agent, acme, project):
    for line in (
        "budget 1",
        "autopilot on",
        "memory on",
        "profile set p acme/small",
        "profile use p",
    ):
        agent.do(line)
    spend(agent, 1)
    model = {"provider": "acme", "model": "small"}
    request = {"text": "remember this: sql", "cwd": str(project), "model": model, "ok": False}
    events = ("start", "input", "prompt", "result", "budget")
    stdin = "".join(json.dumps(request | {"event": event}) + "\n" for event in events)
    assert watched([(["host"], stdin)]) == [[0, []]]
    assert "criticalOn" in agent.read("alfred-pi/budget.json")


def test_erase_removes_our_state_and_links_and_nothing_of_pis(agent, acme, project):
    agent.write("skills/own/SKILL.md", "mine")
    spend(agent, 1)
    agent.do("install")
    before = {path: file for path, file in agent.snapshot().items() if "alfred-pi" not in path}
    for line in ("pack enable bulkhead", "pack enable debugging --project", "usage", "doctor"):
        agent.do(line)
    assert "--yes" in agent.refused("erase")
    agent.do("erase")
    assert agent.snapshot() == before
    assert not [path for path in project.parent.rglob("*") if path.is_symlink()]
    assert not agent.state.exists()


def test_erase_can_take_the_extension_out_and_leaves_no_backup_of_that(agent, acme):
    agent.do("install")
    assert "--uninstall" in agent.do("erase")["warnings"][0]
    assert agent.do("erase --uninstall")["warnings"] == []
    assert agent.read("settings.json")["packages"] == []
    assert not agent.state.exists()


def test_sonar_env_is_private_and_holds_no_password(agent):
    agent.write("alfred-pi/sonar.env", "export SONAR_PASS=x\nOTHER=1\n", 0o644)
    agent.do("sonar --url https://sonar.example.com", stdin="squ_$(id)\n")
    expected = "SONAR_URL=https://sonar.example.com\nSONAR_TOKEN='squ_$(id)'\nOTHER=1\n"
    assert (agent.text("alfred-pi/sonar.env"), agent.mode("alfred-pi/sonar.env")) == (
        expected,
        0o600,
    )
    (agent.folder / ".git").mkdir()
    assert "repository" in agent.refused("sonar --url https://sonar.example.com", stdin="other")
