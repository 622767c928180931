"""The fault drill: python -m tests.drill.run [--short]

Under steady load, it kills each service in turn and then fills the installation's disk. The
short form kills PostgreSQL, and then all the others at once. It needs root, to mount that disk.
"""

import sys

from tests.drill import faults
from tests.drill.findings import findings
from tests.drill.load import Load
from tests.installation import IS_ROOT, Installation, eventually, open_folder


def drill(*, short):
    """Return what is wrong afterwards."""
    with faults.small_disk() as disk, open_folder() as scratch:
        stack = Installation(disk / "home")
        try:
            stack.up()
            with Load(stack, scratch).running() as load:
                _go_through_faults(stack, disk, load, short)
            return list(findings(stack, load.acknowledged))
        finally:
            stack.attempt("down")


def _go_through_faults(stack, disk, load, short):
    def recover(what):
        """Every kind of work must succeed again, with no help."""
        before = load.counts()
        eventually(lambda: all(count > before[kind] for kind, count in load.counts().items()), 180)
        print(f"{what}: {load.counts()}")

    recover("Steady")
    services = list(stack.pids())
    others = [name for name in services if name != "postgres"]
    for group in [["postgres"], others] if short else [[name] for name in services]:
        faults.kill(stack, *group)
        recover(f"Killed {', '.join(group)}")
    faults.fill(disk, seconds=5 if short else 30)
    recover("Filled the disk")


if __name__ == "__main__":
    if not IS_ROOT:
        sys.exit("Run the drill as root: it mounts a small filesystem of its own.")
    wrong = drill(short="--short" in sys.argv)
    print("\n".join(wrong) or "Nothing was lost, no job ran twice, and verify passes.")
    sys.exit(bool(wrong))
