from concurrent.futures import ThreadPoolExecutor

from apps.analytics import traffic
from apps.analytics.signals import flow
from apps.bridge.models import VisitSignal
from tests.installation import eventually


def stored(slug, count):
    signals = VisitSignal.objects.filter(slug=slug).order_by("id")
    eventually(lambda: signals.count() >= count)
    return signals


def test_views_referrers_and_verdicts_are_counted(publish, visitor, served):
    slug = publish()
    visitor.post("/-/view", data={"page": slug}, headers={"User-Agent": "Googlebot/2.1"})
    visitor.post("/-/view", data={"page": slug, "referrer": "https://www.example.com/?q=zoe"})
    visitor.get("/-/view", params={"page": slug})
    for verdict in ("yes", "yes", "no"):
        visitor.post("/-/feedback", data={"page": slug, "helpful": verdict})
    with served.visitor() as other:
        other.post("/-/feedback", data={"page": slug, "helpful": "no"})
        other.post("/-/view", data={"page": slug})
    stored(slug, 5)
    flow()
    period = traffic.last_days(2, slug)
    assert traffic.totals(period) == {"views": 3, "visitors": 2, "helpful": 1, "unhelpful": 1}
    referrers = [(each["referrer"], each["views"]) for each in traffic.referrers(period, 20)]
    assert referrers == [("example.com", 1)]


def test_a_signal_needs_a_live_page_and_a_known_verdict(publish, visitor):
    assert visitor.post("/-/view", data={"page": "missing"}).status_code == 404
    assert visitor.post("/-/feedback", data={"page": publish(), "helpful": "5"}).status_code == 400


def test_a_flood_of_signals_gets_429(visitor):
    with ThreadPoolExecutor(8) as pool:
        statuses = set(pool.map(lambda _: visitor.post("/-/view").status_code, range(400)))
    assert statuses == {404, 429}


def test_signals_are_written_in_batches(publish, visitor):
    slug = publish()
    for _ in range(40):
        visitor.post("/-/view", data={"page": slug})
    transactions = stored(slug, 40).extra(select={"batch": "xmin::text"}).values_list("batch")
    assert len(set(transactions)) < 20
