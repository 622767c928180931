"""What a workspace starts with."""

from apps.workspace import files, skills
from config import paths

FOLDERS = ("apps", "drafts", "jobs", "scratch", "skills", "uploads")


def furnish() -> None:
    """Put back what is missing, and bring the manual up to date."""
    for name in FOLDERS:
        with files.refusing(files.root() / name, "made"):
            (files.root() / name).mkdir(exist_ok=True)
    for page in paths.DOCS.rglob("*.md"):
        copy = files.root() / "docs" / page.relative_to(paths.DOCS)
        files.write_if_changed(copy, page.read_bytes())
    skills.install_shipped()
