from typing import Any

from django import template
from django.utils.html import format_html

from apps.console.tokens.models import Token

register = template.Library()


@register.simple_tag(takes_context=True)
def whose(context: template.Context, name: str) -> str:
    """A badge for after a name, if that is an agent's or a token's. A page looks them up once."""
    kept: dict[str, Any] = getattr(context.get("request"), "META", {})
    if "bulkhead.tokens" not in kept:
        kept["bulkhead.tokens"] = {token.name: token.described for token in Token.objects.all()}
    text = kept["bulkhead.tokens"].get(name)
    return format_html(' <span class="bh-badge">{}</span>', text) if text else ""
