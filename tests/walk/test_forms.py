"""Every form that the Console shows is sent twice, so a new one is tried without being listed."""

import re
from html import unescape
from urllib.parse import urljoin, urlsplit

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import resolve, reverse

from apps.bridge.models import Comment
from apps.console.accounts.models import LoginPolicy
from apps.core.actors import OPERATOR
from apps.demo.actions import install_demo
from apps.site import pages
from apps.tables.rows.selection import format_address
from tests.forms import forms_on
from tests.installation import PASSWORD, ROOT
from tests.walk.checks import contents, jargon

#: What is typed into an empty field, by its name. One that is required and not here gets a word.
TYPED = {
    "email": "walker@example.org",
    "new_password": PASSWORD,
    "password": PASSWORD,
    "query": "INSERT INTO crm.visits (note) VALUES ('typed')",
    "repeated": PASSWORD,
    "sentence": "delete rows from crm.visits older than 90 days every Sunday at 3am",
    "table": "crm.imported",
    "value:note": "typed",
    "words": "every day at 4am",
}
TICKED = {"_selected_action", "allow_private", "row", "write"}
#: One would end the walk, and the other stands for the site's forms in a preview.
SKIPPED = {"admin:logout", "admin:django.contrib.admin.sites.catch_all_view"}
#: Its test button would call the mail server or the chat that the walk has named.
SKIPPED.add("notices:add")
#: Each must be seen to change something, or the walk has missed what it is there for.
WRITERS = {
    "approvals:review",
    "bridge:comments",
    "bridge:write",
    "retention:add",
    "staff:invite",
    "tables:add",
    "tables:set_column",
    "tables:row",
    "questions:sql",
    "tables:undo",
    "tables:upload",
}


def view_at(address):
    return resolve(urlsplit(address).path).view_name


def is_removal(form, button):
    return "danger" in button.get("class", "") or view_at(form.address(button)) == "tables:undo"


class Walk:
    def __init__(self, client, admitted, finish_work, owner_of):
        self.owner_of = owner_of
        self.client, self.admitted, self.finish_work = client, admitted, finish_work
        self.links, self.buttons, self.seen = ["/"], [], set()
        self.writers, self.faults = set(), []

    def run(self):
        while self.links or self.buttons:
            if self.links:
                self.read(self.client.get(self.links.pop(), follow=True))
            else:
                # What removes things goes last, so that the other forms still find them.
                self.buttons.sort(key=lambda each: is_removal(*each))
                self.press(*self.buttons.pop(0))

    def is_new(self, *key):
        is_new = key not in self.seen
        self.seen.add(key)
        return is_new

    def read(self, response):
        response.getvalue()  # A download holds its table until it has been read.
        if response.streaming or "html" not in response.get("Content-Type", ""):
            return
        here = response.wsgi_request.get_full_path()
        self.faults += [f"{here} shows {found}" for found in jargon(response.text)]
        for link in re.findall(r'<a [^>]*?href="(/[^"]*)"', response.text):
            link = urljoin(here, unescape(link))
            if self.is_new(view_at(link), "crm.visits" in link):
                self.links.append(link)
        for form in forms_on(response):
            for button in form.buttons:
                view, words = view_at(form.address(button)), re.sub(r"\W|\d", "", button["text"])
                is_ours = "crm.visits" in here
                is_question = button.get("name") == "confirmed"
                if view not in SKIPPED and (is_question or self.is_new(view, words, is_ours)):
                    self.buttons.insert(0 if is_question else len(self.buttons), (form, button))

    def press(self, form, button):
        view, before = view_at(form.address(button)), contents(self.owner_of)
        self.admitted.clear()
        first = form.send(self.client, button, **filled(form))
        first.getvalue()
        after = contents(self.owner_of)
        second = form.send(self.client, button, **filled(form))
        name = f"{button['text'].strip()!r} on {form.page}"
        if contents(self.owner_of) != after:
            self.faults.append(f"{name} was done twice")
        if (second.status_code, second.get("Location")) != (
            first.status_code,
            first.get("Location"),
        ):
            self.faults.append(f"{name} got another answer the second time")
        if after != before:
            self.writers.add(view)
            if second.content != first.content:
                self.faults.append(f"{name} got another page the second time")
        elif first.status_code == 200 and len(self.admitted) == 1:
            self.faults.append(f"{name} only reads, so its view must call allow_repeat")
        LoginPolicy.objects.all().delete()  # Or requiring two-step login would end the walk.
        self.finish_work()
        is_redirect = second.status_code == 302 and second.url.startswith("/")
        self.read(self.client.get(second.url, follow=True) if is_redirect else second)


def filled(form):
    sent, typed = form.data(), {}
    for control in form.inputs:
        name, kind = control["name"], control.get("type")
        if kind == "file":
            if "required" in control:
                typed[name] = SimpleUploadedFile("walk.csv", b"id,town\n1,Lund\n")
        elif control["tag"] == "select":
            if "required" in control and sent[name] == [""]:
                typed[name] = TYPED[name] if name == "connector" else control["options"][-1]
        elif kind == "checkbox":
            if name in TICKED or "required" in control:
                typed.setdefault(name, control.get("value", "on"))
        elif (
            kind != "hidden" and sent.get(name) == [""] and (name in TYPED or "required" in control)
        ):
            typed[name] = TYPED.get(name, "invited" if "invite" in form.page else "walker")
    return typed


@pytest.fixture
def furnished(run, connect, upstream, console, monkeypatch):
    """Something of each kind, so that the Console has its forms to show."""
    install_demo(by=OPERATOR)
    run("CREATE TABLE crm.visits (id serial PRIMARY KEY, at timestamptz DEFAULT now(), note text)")
    run("INSERT INTO crm.visits (at) VALUES (now()), (now() - interval '200 days'), (now())")
    policy = {"sentence": TYPED["sentence"].replace("90", "150"), "max_share": 100, "keeps_undo": 1}
    assert console("member").post(reverse("retention:add"), policy).status_code == 302
    pages.put(pages.PageCopy(slug="about", title="About", body="", comments=True), 1)
    Comment.objects.bulk_create(Comment(slug="about", body="Hello") for _ in range(101))
    # A sync calls its connector, and those of earlier tests may lead anywhere.
    monkeypatch.setitem(TYPED, "connector", connect())
    monkeypatch.setitem(TYPED, "url", upstream.url)


def test_every_form_is_acted_on_once_and_no_page_shows_a_flag_or_cron(
    furnished, console, admitted, drain_queue, owner_of
):
    walk = Walk(console("owner"), admitted, drain_queue, owner_of)
    # The grid's script makes this link.
    walk.links.append(
        reverse("tables:row", args=["crm.visits"], query={"key": format_address({"id": "1"})})
    )
    walk.run()
    assert not walk.faults, "\n".join(dict.fromkeys(walk.faults))
    assert walk.writers >= WRITERS


def test_no_template_of_the_console_spells_a_flag_or_cron():
    """For the states that no walk reaches."""
    templates = (ROOT / "templates").rglob("*.html")
    assert {path.name: found for path in templates if (found := jargon(path.read_text()))} == {}


def test_jargon_is_found_in_text_and_fields_but_not_in_markup_or_a_command():
    assert jargon('<p>Key (--key)</p><input value="0 3 * * 0">') == ["--key", "0 3 * * 0"]
    assert jargon('<p style="--share: 1">1 2 3 4 5 `bulkhead up --detach`</p>') == []
