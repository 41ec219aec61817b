"""The pages in headless Chromium."""

import os
import shutil
from contextlib import contextmanager

import pytest
from history_builder import server
from playwright.sync_api import sync_playwright
from saved_runs import MARKUP, allocated_twice, attempt, measured, scaled_under_load, write_log, write_run

from agonize.nightly.comparison import compare
from agonize.nightly.page import night_html
from agonize.nightly.state import Night, SuiteRun
from agonize.report.page import write_page
from agonize.report.summary import Cause
from agonize.triage.analysis import make_report
from agonize.triage.database import opened
from agonize.triage.findings import Selection
from agonize.triage.page import report_html
from agonize.triage.sources import read_path
from agonize.triage.store import Origin, add_source

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

WINDOWS = {"wide and light": (1280, "light"), "narrow and dark": (380, "dark")}


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    twice = attempt(folder, "twice", *allocated_twice())
    words = {"reason": MARKUP, "detail": MARKUP, "notices": [MARKUP], "cause": Cause("test", MARKUP, MARKUP)}
    marked_up = attempt(folder, "markup", server("Ready", MARKUP), test=MARKUP, outcome="failed", **words)
    figures = [measured("allocation.p99", 0.05), measured(f"{MARKUP}.p99", 1, MARKUP)]
    load = attempt(folder, "load", *scaled_under_load(), measurements=figures)
    write_log(folder / "attempts/twice/logs/arena-1.game.log", (61.2, f"logged {MARKUP}"))
    summary = write_run(folder, twice, marked_up, load, gates={MARKUP: True})
    write_page(folder)

    with opened(folder / "triage.db", create=True) as database:
        add_source(database, read_path(folder), Origin(name=MARKUP, modified=0))
        (folder / "triage.html").write_text(report_html(make_report(database, Selection())))
    last, night = (
        Night(name=f"2026010{day}-020000", seed=7, runs=[SuiteRun("e2e", 1, MARKUP, summary)]) for day in "12"
    )
    (folder / "index.html").write_text(night_html(night, compare(night, [last])))
    return folder


@contextmanager
def shown(browser, file, window):
    """The page, which must do nothing but show."""
    width, scheme = WINDOWS[window]
    page, happenings = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme), []
    page.on("request", lambda request: happenings.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: happenings.append(str(what)))
    page.goto(file.as_uri())
    yield page
    page.close()
    assert happenings == [file.as_uri()]


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("name", ["report.html", "triage.html", "index.html"])
def test_a_page_fits_its_window_asks_for_nothing_and_keeps_markup_as_text(browser, pages, name, window):
    with shown(browser, pages / name, window) as page:
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert page.locator("img, script").count() == 0
        assert "<script>alert(1)</script>" in page.inner_text("body")
        assert page.locator("svg:visible").count() > 0


@pytest.mark.parametrize("window", WINDOWS)
def test_the_violations_server_is_on_its_timeline_in_the_colour_of_the_text(browser, pages, window):
    with shown(browser, pages / "report.html", window) as page:
        name = page.locator(".violation .timeline svg:visible text", has_text="arena-1")

        assert name.bounding_box()["height"] >= 9
        assert name.evaluate("text => getComputedStyle(text).fill == getComputedStyle(document.body).color")
        assert f"logged {MARKUP[:30]}" in page.inner_text(".violation .log")


def test_the_rig_notices_a_request_and_an_error(browser, tmp_path):
    (tmp_path / "page.html").write_text("<img src=missing.png>")

    with pytest.raises(AssertionError, match=r"missing\.png"), shown(browser, tmp_path / "page.html", "wide and light"):
        pass
