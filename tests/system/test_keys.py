from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest

from apps.connectors import actions
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed, Refusal
from apps.core.home import Home
from apps.system import master_key
from apps.system.api.protocol import SystemRefusal
from apps.system.api.secrets import KeyRotation, NewSecret
from apps.system.part import System
from tests.installation import eventually
from tests.system import key_servers
from tests.system.conftest import call, refusal
from tests.system.upstream import TOKEN


def rotate(keeper=None, token=None, by=OPERATOR):
    return actions.rotate_master_key(KeyRotation(keeper=keeper, vault_token=token), by=by)


def status():
    return actions.check_master_key(by=OPERATOR)


def test_rotation_seals_every_secret_anew(connect, upstream, owner):
    name, old = connect(), status().key
    with pytest.raises(NotAllowed, match="Only an owner"):
        rotate(by=Actor("ana", StaffRole.ADMIN))
    new = rotate().key
    assert new != old
    assert owner.execute("SELECT DISTINCT key_id FROM system_secret").fetchall() == [(new,)]
    call(name)
    assert upstream.seen[0].headers["authorization"] == f"Bearer {TOKEN}"


def test_a_kill_halfway_through_a_rotation_loses_nothing(connect, owner, system, restart_system):
    first, second = sorted([connect(), connect()])
    with ThreadPoolExecutor() as threads, owner.transaction():
        owner.execute("SELECT FROM system_secret WHERE name = %s FOR UPDATE", [second])
        rotation = threads.submit(rotate)
        eventually(lambda: owner.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone())
        restart_system()
    assert isinstance(rotation.exception(), Refusal)
    assert status().unreadable == []
    assert (call(first).status, call(second).status) == (200, 200)
    assert rotate().unreadable == []


def test_a_failure_at_any_write_leaves_a_ring_with_the_old_key(tmp_path, monkeypatch):
    home = Home(tmp_path)
    master_key.folder(home).mkdir(parents=True)
    key, sealed = master_key.ring_for_sealing(home).seal("a", TOKEN)
    write = master_key.write_atomically
    for fatal in range(2):
        writes = count()

        def failing(*arguments, fatal=fatal, writes=writes, **options):
            if next(writes) == fatal:
                raise KeyboardInterrupt
            write(*arguments, **options)

        monkeypatch.setattr(master_key, "write_atomically", failing)
        with pytest.raises(KeyboardInterrupt):
            master_key.add_key(home, KeyRotation())
        assert master_key.ring(home).unseal("a", key, sealed) == TOKEN


def test_a_value_moved_to_another_name_does_not_open(connect, owner, upstream):
    first, second = connect(), connect()
    copy = "UPDATE system_secret SET sealed = (SELECT sealed FROM system_secret WHERE name = %s)"
    owner.execute(f"{copy} WHERE name = %s", [first, second])
    assert "altered" in str(refusal(second))
    assert status().unreadable == [second]
    actions.set_secret(NewSecret(name=second, value=TOKEN), by=OPERATOR)
    assert call(second).status == 200


def test_a_key_file_that_is_open_or_missing_is_explained(connect, system):
    name, file = connect(), master_key.key_file(system)
    assert file.stat().st_mode & 0o777 == 0o600
    file.chmod(0o644)
    assert "mode 600" in str(refusal(name))
    assert [check.name for check in System().checks(system) if not check.ok] == ["master key"]
    file.chmod(0o600)
    aside = file.rename(file.with_suffix(".aside"))
    assert "Put the key back" in str(refusal(name))
    aside.rename(file)
    assert call(name).status == 200


def _move_there_and_back(keeper, token, connect, system):
    before = connect()
    try:
        assert rotate(keeper, token).keeper.kind == keeper["kind"]
        assert not master_key.key_file(system).exists()
        assert rotate().unreadable == []
        assert (call(before).status, call(connect()).status) == (200, 200)
    finally:
        assert rotate({"kind": "file"}).unreadable == []


def test_vault_keeps_the_key(connect, system):
    with key_servers.vault("root-token") as url:
        keeper = {"kind": "vault", "url": url, "entry": "bulkhead/master"}
        with pytest.raises(SystemRefusal, match="Forbidden"):
            rotate(keeper, "wrong-token")
        _move_there_and_back(keeper, "root-token", connect, system)
    assert "root-token" not in master_key.custody_file(system).read_text()
    with pytest.raises(SystemRefusal, match="did not give or take"):
        rotate(keeper, "root-token")
    assert status().keeper.kind == "file"


def test_the_keychain_keeps_the_key(connect, system):
    with key_servers.keychain(system) as bus:
        keeper = {"kind": "keychain", "bus": bus, "entry": "test"}

        def takes_it():
            with suppress(SystemRefusal):  # The daemon comes onto the bus a moment after it starts.
                return rotate(keeper) and rotate({"kind": "file"})

        eventually(takes_it, 20)
        _move_there_and_back(keeper, None, connect, system)
    with pytest.raises(SystemRefusal, match="did not give or take"):
        rotate(keeper)
