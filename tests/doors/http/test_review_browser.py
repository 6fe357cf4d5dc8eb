"""The review page in headless Chromium."""

import contextlib
import random
import re
from email.message import EmailMessage
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from filterd.doors.http.review.session import Signer
from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.programs import require

PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    path = require("chromium")
    expect.set_options(timeout=20_000)  # as long as `eventually` waits
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="module")
def daemon(browser, tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("review"), workers=2) as daemon:
        yield daemon.train()


@pytest.fixture
def log_in(browser, daemon):
    """Gives a page that has logged in. Its `requests` and `complaints` record what it loads and what goes wrong."""

    def log_in(**options):
        context = stack.enter_context(browser.new_context(base_url=f"http://127.0.0.1:{daemon.http_port}", **options))
        page = context.new_page()
        page.requests, page.complaints = [], []
        page.on("request", lambda request: page.requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: page.complaints.append(complaint))
        page.goto("/")
        page.get_by_label("token").fill(daemon.token())
        with page.expect_navigation():
            page.get_by_role("button", name="Log in").click()
        return page

    with contextlib.ExitStack() as stack:
        yield log_in


def label_of(daemon, id):
    return daemon.call("GET", f"/v1/messages/{id}")["label"]


def settle(page):
    """Wait until the page has acted on all keys, and has saved all reports."""
    page.evaluate("actions.then(() => reports)")


def press(page, key):
    page.keyboard.press(key)
    settle(page)


@pytest.mark.parametrize("script", [True, False])
def test_an_administrator_logs_in_searches_opens_reports_and_takes_back(daemon, log_in, script):
    id = daemon.check(mail.spam(script, subject=f"Clicked {script}"))["id"]
    daemon.check(mail.ham(script))
    page = log_in(java_script_enabled=script)
    page.get_by_role("searchbox").fill(f"clicked {script}")
    page.get_by_label("Search in").select_option("Subject")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_role("listitem")).to_have_count(1)
    page.get_by_role("link", name="Clicked").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Clicked {script}")
    assert set(page.locator(".text mark.spam").all_inner_texts()) & set(mail.SPAM_WORDS)
    assert page.locator(".clues rect.spam").first.bounding_box()["width"] > 10

    page.get_by_role("button", name="Spam").click()
    expect(page.get_by_role("status")).to_contain_text("reported as spam")
    assert label_of(daemon, id) == "spam"
    page.get_by_role("button", name="Take back").click()
    expect(page.get_by_role("status")).not_to_contain_text(re.compile("reported|Saving"))
    assert label_of(daemon, id) is None

    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("token")).to_be_visible()
    assert not page.complaints


def test_keys_move_report_and_take_back_but_not_while_typing(daemon, log_in):
    older, newer = (daemon.check(mail.ham("keys", subject=f"shush {name}"))["id"] for name in ("older", "newer"))
    page = log_in()
    page.keyboard.type("j/shush")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.keyboard.type("sjjj")  # with no row chosen, "s" does nothing
    press(page, "s")
    assert (label_of(daemon, older), label_of(daemon, newer)) == ("spam", None)
    press(page, "u")
    assert label_of(daemon, older) is None
    page.keyboard.press("k")
    press(page, "Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("shush newer")
    press(page, "j")
    press(page, "h")
    assert (label_of(daemon, older), label_of(daemon, newer)) == ("ham", None)
    press(page, "k")
    press(page, "Escape")
    expect(page.get_by_role("link", name="shush newer")).to_be_focused()


def slow_link(page):
    link = page.context.new_cdp_session(page)
    link.send("Network.enable")
    conditions = {"offline": False, "latency": 50, "downloadThroughput": -1, "uploadThroughput": -1}
    link.send("Network.emulateNetworkConditions", conditions)


def test_keys_at_a_steady_pace_give_30_messages_their_labels_while_mail_arrives(browser, start_daemon, database):
    daemon, chance = start_daemon(database=database), random.Random(0)
    ids = [daemon.check(mail.ham(number))["id"] for number in range(70)][::-1]
    plans = {"s": "spam", "h": "ham", "sh": "ham", "hs": "spam", "su": None}
    typed = chance.choices(list(plans), [4, 4, 1, 1, 1], k=30)
    with browser.new_page() as page:
        page.goto(f"http://127.0.0.1:{daemon.http_port}/login?ticket={Signer(daemon.token().encode()).issue('ticket')}")
        slow_link(page)
        page.evaluate("window.wasLoadedOnce = true")
        page.keyboard.type("j" * 40)  # so that the first 15 lie across the end of the list's first page
        for number, keys in enumerate(typed):
            if number == 15:  # the others are read one by one
                page.keyboard.press("Enter")
            page.keyboard.type(f"{keys}j", delay=25)
            daemon.check(mail.spam(number))
        settle(page)
        assert page.evaluate("window.wasLoadedOnce")
    assert daemon.labels() == {id: plans[keys] for id, keys in zip(ids[39:], typed, strict=False) if plans[keys]}


def test_a_report_shows_that_it_is_on_its_way_and_says_so_if_it_fails(daemon, log_in):
    id = daemon.check(mail.ham("failing", subject="failing"))["id"]
    page, held = log_in(), []
    page.route("**/report*", lambda route: held.append(route))
    page.keyboard.type("js")
    expect(page.get_by_role("status").first).to_have_text("Saving…")
    page.context.clear_cookies()
    held[0].continue_()
    expect(page.locator("#failures")).to_contain_text("“failing”. The session has ended")
    assert label_of(daemon, id) is None


def test_a_long_subject_in_arabic_keeps_its_beginning(daemon, log_in):
    daemon.check(mail.message("text", "البداية " + "كلمة أخرى " * 18))
    subject = log_in(viewport=PHONE).locator(".subject").first
    first_letter = "(cell) => { const r = new Range(); r.setStart(cell.firstChild, 0); r.setEnd(cell.firstChild, 1); "
    left, cell = subject.evaluate(first_letter + "return r.getBoundingClientRect().left }"), subject.bounding_box()
    assert cell["x"] < left < cell["x"] + cell["width"]


def test_a_reported_row_stays_under_the_pointer(daemon, log_in):
    for number in range(40):
        daemon.check(mail.ham(number, subject="steady"))
    page = log_in()
    page.goto("/?q=steady")
    button = page.get_by_role("button", name="Ham").nth(20)
    button.scroll_into_view_if_needed()
    before = button.bounding_box()["y"]
    button.click()
    expect(button).to_have_attribute("aria-pressed", "true")
    assert button.bounding_box()["y"] == pytest.approx(before, abs=1)


@pytest.mark.parametrize("bypass_csp", [False, True])  # the escaping must hold without the policy behind it
def test_script_in_a_message_runs_nothing_and_loads_nothing(daemon, log_in, bypass_csp):
    def markup(place):
        return f"\"'><script>alert('{place}')</script><img src=/loaded onerror=alert(1)>"

    message = EmailMessage()
    message["Subject"], message["From"] = markup("subject"), '"<script>alert(2)</script>"@example.net'
    message.set_content(markup("body") + "<style>@import '/loaded';</style>")
    message.add_attachment(b"\0", "application", "octet-stream", filename=markup("name"))
    envelope = urlencode({"sender": markup("sender"), "recipient": markup("recipient")})
    daemon.call("POST", f"/v1/check?{envelope}", message.as_bytes())

    page = log_in(bypass_csp=bypass_csp)
    page.goto(f"/?{urlencode({'q': markup('subject')})}")
    expect(page.locator("main script, main img")).to_have_count(0)
    page.get_by_role("link", name=markup("subject")).first.click()
    page.get_by_text("Header fields").click()
    expect(page.locator("main script, main img, main style")).to_have_count(0)
    for place in ("subject", "sender", "recipient", "body", "name"):
        expect(page.locator("main")).to_contain_text(f"<script>alert('{place}')</script>")
    home = f"http://127.0.0.1:{daemon.http_port}/"
    loaded = {url.removeprefix(home).partition("?")[0] for url in page.requests}
    assert loaded == {"", "login", "review.css", "review.js", "icon.svg"}
    assert not page.complaints


def test_long_unbroken_text_fits_a_phone(daemon, log_in):
    long = "W" * 900
    raw = mail.message(f"{long} {long}", f"wide{long}", f"{long[:200]}@example.net", fields=f"Message-ID: {long}\r\n")
    id = daemon.call("POST", f"/v1/check?recipient={long}", raw)["id"]
    page = log_in(viewport=PHONE)
    for path in ("/", "/?q=widew", f"/?id={id}"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        for box in (each.bounding_box() for each in page.locator("button:visible, h1, dd, .text").all()):
            assert box["x"] + box["width"] <= PHONE["width"]
