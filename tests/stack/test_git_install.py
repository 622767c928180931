"""An install from a git URL, in a folder that service users cannot enter: isolated mode."""

import shutil
import subprocess
import sys

from tests.installation import IS_ROOT, ROOT, Installation, running
from tests.stack import processes
from tests.stack.packaging import do_the_main_job, install


def commit_the_working_tree(repository):
    git = ["git", "--git-dir", repository, "-c", "user.name=test", "-c", "user.email=test@invalid"]
    subprocess.run([*git, "init", "--quiet", "--bare"], check=True)
    for step in (["add", "--all"], ["commit", "--quiet", "--no-gpg-sign", "--message=Test"]):
        subprocess.run([*git, "--work-tree", ROOT, *step], cwd=ROOT, check=True)


def default_python():
    """What a user would install with. Under pyenv or conda, it is in a closed folder too."""
    check = "import sys; sys.exit(sys.version_info < (3, 11))"
    python = shutil.which("python3")
    is_new = python and subprocess.run([python, "-c", check]).returncode == 0
    return python if is_new else sys.executable


def test_an_install_from_git_does_the_main_job_from_a_closed_folder(tmp_path):
    tmp_path.chmod(0o700)
    commit_the_working_tree(tmp_path / "bulkhead.git")
    program = install(f"git+file://{tmp_path}/bulkhead.git", tmp_path / "venv", default_python())

    with running(program) as installation:
        do_the_main_job(installation, tmp_path)
        assert installation.run("verify")["mode"] == ("isolated" if IS_ROOT else "single-user")
        if IS_ROOT:
            agent = Installation(installation.root, installation.home.launcher, "bulkhead_agent")
            assert agent.run("sql", "SELECT count(*) FROM shop.sales")["rows"] == [[3]]

        started = processes.everything(installation)
        stopped = installation.run("down")
        assert {service["state"] for service in stopped["services"]} == {"stopped"}
        assert processes.alive(started) == set()
        assert "is not running" in installation.refusal("table", "list")
    assert tmp_path.stat().st_mode & 0o777 == 0o700
