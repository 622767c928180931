import pytest


@pytest.fixture
def ids(agent, acme):
    """Makes `count` changes, and returns their backups, oldest first."""
    sizes = iter(range(1, 100))
    return lambda count: [
        agent.do(f"model set acme small --max-tokens {next(sizes)}")["backup"] for _ in range(count)
    ]


def listed(agent):
    return [backup["id"] for backup in agent.do("backup list")["backups"]]


def test_a_backup_is_a_whole_private_copy(agent, ids):
    original = agent.text("models.json")
    folder = f"alfred-pi/backups/{ids(1)[0]}"
    assert agent.text(f"{folder}/models.json") == original
    assert agent.read(f"{folder}/backup.json")["files"] == ["models.json"]
    modes = [agent.mode(f"{folder}/{name}") for name in ("..", ".", "models.json", "backup.json")]
    assert modes == [0o700, 0o700, 0o600, 0o600]


def test_ten_unpinned_backups_are_kept_and_pinned_ones_too(agent, ids):
    [pinned] = ids(1)
    agent.do(f"backup pin {pinned}")
    later = ids(12)
    assert listed(agent) == [*later[:1:-1], pinned]
    agent.do(f"backup unpin {pinned}")
    ids(1)
    assert pinned not in listed(agent)


def test_the_oldest_backup_can_be_restored_and_the_restoring_undone(agent, ids):
    original = agent.text("models.json")
    oldest = ids(10)[0]
    newest = agent.text("models.json")
    diff = agent.do(f"backup diff {oldest}")["diff"]
    assert '-          "maxTokens": 10' in diff
    assert agent.do(f"backup restore {oldest}")["diff"] == diff
    assert agent.text("models.json") == original
    agent.do("backup restore latest")
    assert agent.text("models.json") == newest


def test_restoring_removes_a_file_that_the_change_created(agent):
    agent.do("key set openai", stdin="sk-1")
    agent.do("backup restore latest")
    assert not (agent.folder / "auth.json").exists()
    agent.do("backup restore latest")
    assert (agent.read("auth.json")["openai"]["key"], agent.mode("auth.json")) == ("sk-1", 0o600)


def test_a_backup_of_alfred_pi_is_restored_and_keeps_its_unknown_keys(agent):
    description = {"id": "old", "createdAt": "2025-01-01T00:00:00Z", "files": ["settings.json"]}
    agent.write("alfred-pi/backups/old/backup.json", description | {"theirs": 1})
    agent.write("alfred-pi/backups/old/settings.json", '{"theme":"dark"}')
    agent.do("backup pin old")
    agent.do("backup restore old")
    assert agent.text("settings.json") == '{"theme":"dark"}'
    assert agent.read("alfred-pi/backups/old/backup.json")["theirs"] == 1


def test_restoring_does_not_replace_a_file_that_does_not_parse(agent, ids):
    ids(1)
    broken = agent.write("models.json", "{ half an edit")
    assert "move the file away" in agent.refused("backup restore latest --yes")
    broken.unlink()
    assert agent.do("backup restore latest")["changed"]


def test_deleting_asks_first_and_takes_only_a_listed_id(agent, ids):
    [backup] = ids(1)
    assert "--yes" in agent.refused(f"backup delete {backup}")
    assert "no backup" in agent.refused("backup delete .. --yes")
    agent.do(f"backup delete {backup}")
    assert list((agent.state / "backups").iterdir()) == []
