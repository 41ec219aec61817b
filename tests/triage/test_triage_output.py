"""What a log says stays text, wherever it is shown."""

import pytest
from markdown_it import MarkdownIt
from pages import Page
from stored_runs import Runs, failed, passed

from agonize.triage.database import opened
from agonize.triage.findings import Rate
from agonize.triage.markdown import report_markdown
from agonize.triage.page import report_html
from agonize.triage.phrases import fraction
from agonize.triage.records import PackageFailure
from agonize.triage.search import search_words
from agonize.triage.store import link_issue
from agonize.triage.terminal import report_text, search_text

MARKUP = [
    "odd </pre><script>x</script><img src=x>",
    'odd " onclick="x',
    "odd @everyone #1 [a](https://example.com) **b**",
    "odd a|b \\| c",
    "`odd`` @you `",
    "odd [bold red]x[/] {{ 7 * 7 }}",
    "javascript:odd()",
]


def with_everywhere(text, path):
    runs = Runs(path)
    failure = failed(text, package=text, reason=text, excerpt=text, cause=text, labels={text: text})
    runs.add(failure, failure, PackageFailure(package=text, signature="s2", reason=text), name=text, unread=[text])
    runs.add(passed(text, package=text, labels={text: "other"}))
    with opened(path) as database:
        link_issue(database, "s1", text)
    return runs.report()


def rendered(report):
    return Page(MarkdownIt("commonmark").enable("table").render(report_markdown(report, 10)))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return with_everywhere("plain", tmp_path_factory.mktemp("plain") / "triage.db")


@pytest.mark.parametrize("text", MARKUP)
def test_markup_is_shown_and_not_obeyed(text, plain, tmp_path):
    report = with_everywhere(text, tmp_path / "triage.db")
    page, plain_page, comment = Page(report_html(report)), Page(report_html(plain)), rendered(report)

    assert (page.tags, page.attributes) == (plain_page.tags, plain_page.attributes)
    assert comment.tags == rendered(plain).tags
    assert "odd" not in comment.prose  # where it could mention somebody
    assert all(text in shown for shown in (page.text, comment.text, report_text(report, 10)))


def test_control_characters_are_spelt_out(tmp_path):
    report = with_everywhere("odd\x1b[2J\x9b\r\x07\u202e\n# heading", tmp_path / "triage.db")
    with opened(tmp_path / "triage.db") as database:
        answer = search_text(search_words(database, "s1"), 10)

    for shown in (report_text(report, 10), report_markdown(report, 10), report_html(report), answer):
        assert "odd\\x1b[2J" in shown
        assert shown.replace("\n", "").isprintable()
    assert "h1" not in rendered(report).tags


def test_the_page_needs_nothing_else_and_links_only_to_a_known_issue(tmp_path):
    issue = "https://example.com/issues/7?a=1&b=2"
    report = with_everywhere(issue, tmp_path / "triage.db")
    page = Page(report_html(report))

    assert {value for name, value in page.attributes if name in ("href", "src")} == {"data:,", "#real-s1", issue}
    assert ("id", "real-s1") in page.attributes
    assert "script" not in page.tags
    assert not any(fetch in page.text for fetch in ("url(", "@import"))
    assert ("href", issue) in rendered(report).attributes


def test_every_form_says_that_the_stand_in_is_not_agones(tmp_path):
    runs = Runs(tmp_path / "triage.db")
    runs.add(failed(), standin=True)
    report = runs.report()

    for shown in (report_text(report, 10), report_markdown(report, 10), report_html(report)):
        assert "Agones itself was not tested" in shown
        assert "Real runs" not in shown


@pytest.mark.parametrize(("record", "explained"), [(passed(), False), (failed(), True)])
def test_cost_is_explained_only_where_one_is_shown(record, explained, tmp_path):
    runs = Runs(tmp_path / "triage.db")
    runs.add(record)
    report = runs.report()

    for shown in (report_text(report, 10), report_markdown(report, 10), report_html(report)):
        assert ("Cost is time lost" in shown) == explained


def test_a_shortened_list_says_how_long_it_is(tmp_path):
    runs = Runs(tmp_path / "triage.db")
    runs.add(*(failed(f"Test{number}", f"s{number}", seconds=number) for number in range(5)))

    for shown in (report_text(runs.report(), 2), report_markdown(runs.report(), 2)):
        assert shown.count("the first 2 of 5") == 2
        assert [f"Test{number}" in shown for number in range(5)] == [False, False, False, True, True]


@pytest.mark.parametrize(
    ("rate", "shown"),
    [
        (Rate(1, 1), "1 of 1 run (100%)"),
        (Rate(1, 3), "1 of 3 runs (33%)"),
        (Rate(1, 1000), "1 of 1,000 runs (<1%)"),
        (Rate(999, 1000), "999 of 1,000 runs (>99%)"),
    ],
)
def test_a_rate_shows_its_counts_and_never_rounds_to_never_or_always(rate, shown):
    assert fraction(rate, "run") == shown
