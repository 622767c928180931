import os
import re
import subprocess

import httpx

from tests.installation import BULKHEAD, ROOT


def test_the_tutorials_commands_print_what_it_says(stack, tmp_path):
    blocks = re.findall(
        r"(?ms)^(`{3,})(sh|text)\n(.*?)^\1$", (ROOT / "docs/tutorial.md").read_text()
    )
    path = f"{BULKHEAD.parent}:{os.environ['PATH']}"
    printed = ""
    for _, language, body in blocks:
        if language == "text":
            assert [line for line in body.splitlines() if line not in printed] == [], printed
            continue
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", body],
            cwd=tmp_path,
            env=stack.environment | {"PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        printed = done.stdout + done.stderr
        assert done.returncode == 0, printed

    assert "3,500.75" in httpx.get(f"{stack.site_url}/deals/").text
    stack.run("page", "unpublish", "deals")
