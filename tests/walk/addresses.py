"""An address for every URL pattern, so that a new view is walked without anyone listing it."""

import re
from contextlib import suppress
from itertools import product
from uuid import UUID

from django.urls import Resolver404, URLResolver, get_resolver
from django.utils.regex_helper import normalize

from apps.api import routes


def addresses(urlconf, samples):
    """By view, the paths that reach it with `samples`, or else with some value of its type."""
    resolver, found = get_resolver(urlconf), {}
    for regex, view in _patterns(resolver.url_patterns, ""):
        template, names = normalize(regex)[-1]
        words = [*samples, "1", UUID(int=1), "x.csv", "a" * 32, *re.findall(r"(\w+)\|", regex)]
        for values in product(words, repeat=len(names)):
            path = "/" + template % dict(zip(names, values, strict=True))
            with suppress(Resolver404):
                if (match := resolver.resolve(path)).func is view:
                    found.setdefault(regex, (match.view_name, []))[1].append(path)
        assert regex in found, f"no sample fits {regex}"
    return [(name, path) for name, paths in found.values() for path in paths[: len(samples) + 1]]


def operations():
    """Each of the API's, with its path under /api/v1/."""
    views = (each for router in routes.API_ROUTERS for each in router.path_operations.items())
    return [(path.lstrip("/"), each) for path, view in views for each in view.operations]


def _patterns(patterns, prefix):
    for each in patterns:
        regex = prefix + each.pattern.regex.pattern.removeprefix("^")
        if isinstance(each, URLResolver):
            yield from _patterns(each.url_patterns, regex)
        else:
            yield regex, each.callback
