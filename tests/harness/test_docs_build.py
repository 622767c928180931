import re
from urllib.parse import unquote

import pytest

from apps.documents import markdown
from apps.harness import docsite


@pytest.fixture
def docs(agent, project):
    files = {
        "README.md": "# Manual\n\n[Start](guide/first%20steps.md#set-up) [Audit](auditoria/a.md)",
        "guide/first steps.md": "# <First> & last\n\n## Set up\n\n![](../logo.png)",
        "guide/other.md": "<script>alert(1)</script>\n\nText",
        "auditoria/a.md": "# Hidden\n\nconfidential",
        "drafts/d.md": "confidential",
        "logo.png": "image",
        "unused.csv": "confidential",
    }
    for name, text in files.items():
        agent.write(f"../project/docs/{name}", text)
    (project / "docs/alias.md").symlink_to("auditoria/a.md")
    (project / "docs/outside.md").symlink_to(agent.write("private.md", "confidential"))
    return project / "docs"


def built(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("[!.]*") if p.is_file()}


def test_every_link_of_the_site_leads_to_a_file_and_nothing_private_is_in_it(agent, docs, project):
    report = agent.do("docs build docs site --exclude drafts")
    assert report["pages"] == ["index.html", "guide/first steps.html", "guide/other.html"]
    assert [link["target"] for link in report["broken_links"]] == ["auditoria/a.md"]
    site = built(project / "site")
    for name in report["pages"]:
        addresses = re.findall(r'(?:href|src)="([^"#]+)', site[name])
        assert len(addresses) > 4
        assert all(((project / "site" / name).parent / unquote(a)).is_file() for a in addresses)
    assert not re.search("confidential|auditoria|<script|Hidden", str(site))
    assert markdown.render((docs / "guide/other.md").read_text()) in site["guide/other.html"]


def test_a_rebuild_removes_its_own_stale_pages_and_nothing_else(agent, docs):
    agent.do("docs build docs docs/site")
    (docs / "site/CNAME").write_text("mine")
    (docs / "README.md").unlink()
    agent.do("docs build docs docs/site --exclude drafts --exclude 'first*'")
    site = built(docs / "site")
    assert site.keys() == {"CNAME", "index.html", "guide/other.html", "bulkhead-docs.css"}
    assert "Contents" in site["index.html"]


def test_a_build_overwrites_no_file_of_the_users(agent, docs, project):
    mine = agent.write("../project/site/index.html", "mine")
    assert "not from an earlier build" in agent.refused("docs build docs site")
    assert built(mine.parent) == {"index.html": "mine"}
    assert "holds the sources" in agent.refused("docs build docs .")
    assert "no folder" in agent.refused("docs build nothing site")


def test_too_many_pages_are_refused(agent, docs, monkeypatch):
    monkeypatch.setattr(docsite, "MAX_PAGES", 3)
    assert "has 4 pages" in agent.refused("docs build docs site")
