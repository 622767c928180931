"""The switch of the safeguard against large losses."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from apps.console.pages import actor, page, rights, staff_view
from apps.tables import safeguard


@staff_view()
def switch(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        on = request.POST.get("position") != "off"
        safeguard.turn(on, actor(request))
        messages.success(request, f"Switched the safeguard {'on' if on else 'off'}.")
        return redirect("tables:safeguard")
    is_on = safeguard.is_on()
    context = {"is_on": is_on, "meaning": safeguard.MEANINGS[is_on]} | rights(request)
    return page(request, "tables/safeguard.html", "Changes", context)
