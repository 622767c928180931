"""The forms of a page, as a browser would send them."""

from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urljoin


@dataclass
class Form:
    page: str
    action: str
    #: The attributes of each control, with its `tag` and its `text`.
    controls: list = field(default_factory=list)

    @property
    def buttons(self):
        return [c for c in self.controls if c["tag"] == "button" and c.get("type") != "button"]

    @property
    def inputs(self):
        named = (c for c in self.controls if "name" in c and "disabled" not in c)
        return [c for c in named if c["tag"] != "button"]

    def data(self, button=None, **typed):
        sent = {}
        for each in [*self.inputs, button or self.buttons[0]]:
            is_ticked = each.get("type") in ("checkbox", "radio")
            if (
                "name" in each
                and each.get("type") != "file"
                and (not is_ticked or "checked" in each)
            ):
                value = each["text"].removeprefix("\n") if each["tag"] == "textarea" else None
                value = value or each.get("value") or ("on" if is_ticked else "")
                sent.setdefault(each["name"], []).append(value)
        return sent | typed

    def address(self, button=None):
        return urljoin(self.page, (button or {}).get("formaction") or self.action)

    def send(self, client, button=None, **typed):
        headers = {"Referer": f"http://testserver{self.page}"}
        return client.post(self.address(button), self.data(button, **typed), headers=headers)


class _Parser(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.page, self.forms, self.controls = page, {}, []
        self.form = self.control = self.option = None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "form" and attrs.get("method") == "post":
            self.form = attrs.get("id", len(self.forms))
            self.forms[self.form] = Form(self.page, attrs.get("action", ""))
        elif tag in ("input", "textarea", "select", "button"):
            control = {"form": self.form, "tag": tag, "text": ""} | attrs
            self.controls.append(control)
            self.control = None if tag == "input" else control
        elif tag == "option" and self.control:
            self.option = attrs

    def handle_data(self, data):
        if self.option is not None:
            value = self.option.get("value", data.strip())
            self.control.setdefault("options", []).append(value)
            if "selected" in self.option or "value" not in self.control:
                self.control["value"] = value
            self.option = None
        elif self.control:
            self.control["text"] += data

    def handle_endtag(self, tag):
        self.handle_data("")  # An option may have no text.
        if tag == "form":
            self.form = None
        elif tag in ("textarea", "select", "button"):
            self.control = None


def forms_on(response):
    """Those that are posted, and have a button."""
    parser = _Parser(response.wsgi_request.get_full_path())
    parser.feed(response.text)
    for name, form in parser.forms.items():
        form.controls = [each for each in parser.controls if each["form"] == name]
    return [form for form in parser.forms.values() if form.buttons]


def form_with(response, button):
    """The form whose first button has these words."""
    return next(form for form in forms_on(response) if button in form.buttons[0]["text"])


def agree(client, question):
    """Answer the page that asks for confirmation."""
    return form_with(question, "Yes, go ahead").send(client)
