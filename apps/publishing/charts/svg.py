"""Having a specification drawn, by a process that ends when it has been idle for a while.

The library takes about 100 MB and never gives it back, so no long-lived process loads it.
"""

import json
import re
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

from django.utils.safestring import SafeString

from apps.core.errors import Refusal
from apps.publishing.charts import specs
from apps.publishing.charts.data import Chart

#: Text must not shrink with the picture, so there is one for a desk and one for a phone.
WIDTHS = {"wide": 560, "narrow": 320}
SECONDS = 60

_ELEMENTS = {"svg", "g", "path", "line", "rect", "text", "tspan"}
_ATTRIBUTES = re.compile(
    r"class|d|transform|viewBox|width|height|[xy][12]?|opacity|(fill|stroke|font|text)(-[a-z]+)?"
)
_LONG_NUMBER = re.compile(r"(\.\d\d)\d+(?![\de])")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _Renderer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None

    def render(self, spec: str) -> str:
        with self._lock:
            # The first try may meet a process that is just leaving.
            if answer := (self._process and self._ask(self._process, spec)) or self._ask(
                self._start(), spec
            ):
                return str(json.loads(answer))
        raise Refusal("The chart could not be drawn. Try it with fewer rows.")

    def _start(self) -> subprocess.Popen[str]:
        if self._process:
            self._process.kill()
            self._process.communicate()
        command = [sys.executable, "-P", str(Path(__file__).with_name("renderer.py"))]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8")
        threading.Thread(target=self._process.wait, daemon=True).start()
        return self._process

    @staticmethod
    def _ask(process: subprocess.Popen[str], spec: str) -> str:
        assert process.stdin
        assert process.stdout
        timer = threading.Timer(SECONDS, process.kill)
        timer.start()
        answer = ""
        with suppress(BrokenPipeError):
            print(spec, file=process.stdin, flush=True)
            answer = process.stdout.readline()
        timer.cancel()
        return answer if answer.endswith("\n") else ""


_renderer = _Renderer()


def draw(chart: Chart) -> SafeString:
    widths = {"any": WIDTHS["narrow"]} if chart.kind == "pie" else WIDTHS
    pictures = (
        _picture(json.dumps(specs.build(chart, width)), name, chart.summary)
        for name, width in widths.items()
    )
    return SafeString("".join(pictures))


@lru_cache(maxsize=32)
def _picture(spec: str, size: str, summary: str) -> str:
    root = ElementTree.fromstring(_NOT_XML.sub(" ", _renderer.render(spec)))
    _clean(root)
    root.attrib |= {"class": f"plot {size}", "role": "img", "aria-label": summary}
    return ElementTree.tostring(root, encoding="unicode")


def _clean(element: ElementTree.Element) -> None:
    """Keep only shapes and text, and make a mark's description its tooltip."""
    element.tag = element.tag.rpartition("}")[2]
    for child in list(element):
        _clean(child)
        is_unused = child.get("d") == "" or child.get("class") in ("background", "foreground")
        if child.tag not in _ELEMENTS or is_unused or (child.tag == "g" and not len(child)):
            element.remove(child)
    if element.tag == "path" and (tip := element.get("aria-label")):
        ElementTree.SubElement(element, "title").text = tip
    kept = (each for each in element.items() if _ATTRIBUTES.fullmatch(each[0]))
    element.attrib = {name: _LONG_NUMBER.sub(r"\1", value) for name, value in kept}
