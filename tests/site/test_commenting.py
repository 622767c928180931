from concurrent.futures import ThreadPoolExecutor
from html import escape

import pytest

from apps.bridge import comments
from apps.bridge.models import Comment, CommentStatus


def send(visitor, slug, body="Hello", **fields):
    return visitor.post("/-/comment", data={"page": slug, "body": body, **fields})


def test_a_comment_waits_in_the_queue(publish, visitor):
    slug = publish()
    forged = {"status": "approved", "queued_by": "olive"}
    response = send(
        visitor, slug, " Größer\r\nals 🙂 ", author="Zoë", email="z@example.com", **forged
    )
    assert (response.status_code, response.headers["Location"]) == (303, f"/{slug}/#comment:sent")
    stored = Comment.objects.values_list("slug", "author", "email", "body", "status", "queued_by")
    assert stored.get() == (slug, "Zoë", "z@example.com", "Größer\nals 🙂", "pending", "")


def test_a_comment_that_is_sent_twice_is_stored_once(publish, visitor, served):
    slug = publish()
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: send(visitor, slug).status_code, range(3))) == {303}
    assert Comment.objects.count() == 1
    send(visitor, slug, "Something else")
    send(visitor, publish())
    with served.visitor() as other:
        send(other, slug)
    assert Comment.objects.count() == 4


def test_a_page_shows_its_own_approved_comments_and_no_address(publish, visitor):
    slug = publish()
    for status in CommentStatus:
        Comment.objects.create(
            slug=slug, body=f"I am {status}", email="z@example.com", status=status
        )
    Comment.objects.create(slug="other", body="I am elsewhere", status=CommentStatus.APPROVED)
    page = visitor.get(f"/{slug}/").text
    assert "I am approved" in page
    assert page.count("I am ") == 1
    assert "z@example.com" not in page


def test_a_long_thread_shows_its_newest_comments_and_says_so(publish, visitor):
    slug, total = publish(), comments.MAX_SHOWN + 1
    Comment.objects.bulk_create(
        Comment(slug=slug, body=f"Number {number}.", status=CommentStatus.APPROVED)
        for number in range(total)
    )
    page = visitor.get(f"/{slug}/").text
    assert "Number 0." not in page
    assert page.index("Number 1.") < page.index("Number 500.")
    assert "<span>501</span>" in page
    assert "newest 500" in page


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        '"><img src=x onerror=alert(1)>',
        "[link](javascript:alert(1)) **bold**",
        "{{ site.share_key }} {% debug %}",
        "'); DELETE FROM bridge_entry; -- %s",
    ],
)
def test_hostile_text_stays_text_on_the_site_and_in_the_console(publish, visitor, console, text):
    slug = publish()
    send(visitor, slug, text, author=text)
    assert Comment.objects.values_list("body", "author").get() == (text, text)
    queue = console("member").get("/comments/").text
    Comment.objects.update(status=CommentStatus.APPROVED)
    form_with_an_error = send(visitor, slug, text, author=text, email="wrong").text
    for page in (queue, visitor.get(f"/{slug}/").text, form_with_an_error):
        assert page.count(escape(text)) == 2


def test_characters_that_would_disturb_a_page_or_a_terminal_are_dropped(publish, visitor):
    send(visitor, publish(), "a\0b\x1b[2J\u202ec\td 👩\u200d🔬 שלום")
    assert Comment.objects.get().body == "ab[2Jc\td 👩\u200d🔬 שלום"


@pytest.mark.parametrize(
    ("fields", "status", "complaint"),
    [
        ({"body": " \n"}, 400, "Write a comment first"),
        ({"email": "zoe@"}, 400, "valid email address"),
        ({"author": "z" * 81}, 400, "80 characters"),
        ({"body": "x" * 4001}, 413, "this one has 4001"),
    ],
)
def test_a_refused_comment_comes_back_with_the_reason(publish, visitor, fields, status, complaint):
    fields = {"body": "My words"} | fields
    response = send(visitor, publish(), **fields)
    assert response.status_code == status
    assert complaint in response.text
    assert f"{fields['body'].strip()}</textarea>" in response.text
    assert not Comment.objects.exists()


def test_the_longest_comment_fits_in_any_script(publish, visitor):
    slug = publish()
    assert send(visitor, slug, "🙂" * 4000, author="🙂" * 80).status_code == 303
    assert send(visitor, slug, "x\r\n" * 1999 + "xx").status_code == 303


def test_an_oversized_request_gets_413(publish, visitor):
    slug = publish()
    response = send(visitor, slug, "x" * 70_000)
    assert response.status_code == 413
    assert "4,000 characters" in response.text
    assert visitor.post("/-/comment", content=iter([b"x" * 70_000])).status_code == 413
    assert visitor.post("/-/view", data={"page": slug, "referrer": "x" * 9000}).status_code == 413


def test_a_flood_gets_429_and_holds_up_nobody_else(publish, visitor, served):
    slug = publish()
    statuses = []
    for number in range(20):
        claimed = f"192.0.2.{number}"
        visitor.headers.update({"X-Real-IP": claimed, "X-Forwarded-For": claimed})
        statuses.append(send(visitor, slug, f"Number {number}").status_code)
    assert statuses[:10] == [303] * 10
    assert set(statuses) == {303, 429}
    assert Comment.objects.count() == statuses.count(303)
    assert visitor.get(f"/{slug}/").status_code == 200
    with served.visitor() as other:
        assert send(other, slug).status_code == 303


def test_only_a_live_page_that_asks_for_comments_takes_them(publish, visitor):
    slug = publish(comments=False)
    assert "-/comment" not in visitor.get(f"/{slug}/").text
    assert send(visitor, slug).status_code == 403
    assert send(visitor, "missing").status_code == 404
    assert not Comment.objects.exists()


def test_robots_and_other_sites_add_nothing(publish, visitor):
    slug = publish()
    assert send(visitor, slug, subject="Cheap watches").status_code == 303
    visitor.headers["Sec-Fetch-Site"] = "cross-site"
    assert send(visitor, slug).status_code == 403
    assert not Comment.objects.exists()
