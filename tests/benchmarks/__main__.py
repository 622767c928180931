"""Run every benchmark, or those that are named, and put their tables in docs/benchmarks.md."""

import re
import subprocess
import sys

from tests.installation import ROOT

PAGE = ROOT / "docs" / "benchmarks.md"
#: A section names its benchmark, and the next table is that benchmark's.
SECTION = r"(?ms)(`python -m tests\.benchmarks ({})`.*?)^(?:\|[^\n]*\n)+"


def run(name):
    command = [sys.executable, "-m", f"tests.benchmarks.{name}"]
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    print(printed, flush=True)
    table = "".join(line for line in printed.splitlines(keepends=True) if line.startswith("|"))
    PAGE.write_text(re.sub(SECTION.format(name), lambda found: found[1] + table, PAGE.read_text()))


if __name__ == "__main__":
    known = [name for _, name in re.findall(SECTION.format(r"\w+"), PAGE.read_text())]
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"There is no benchmark {unknown.pop()}. There are {', '.join(known)}.")
    for name in sys.argv[1:] or known:
        run(name)
