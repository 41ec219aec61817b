"""Links, anchors and paths in the manual lead somewhere."""

import re

import pytest
from manual import PAGES, ROOT, prose_of, text_of

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def links_of(page):
    """Each relative link's file and anchor."""
    targets = [each.partition("#") for each in re.findall(r"\]\(([^)]+)\)", prose_of(page)) if "://" not in each]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_and_anchors_resolve(page):
    for file, anchor in links_of(page):
        assert file.exists()
        assert not anchor or anchor in anchors_of(file), f"{file} has no heading #{anchor}"


@each_page
def test_named_paths_exist(page):
    named = re.findall(r"(?<![\w/.])(?:src|tests|e2e|stress|chaos|fixtures|benchmarks|\.ci)/[\w./-]*", text_of(page))

    assert [path for path in named if not (ROOT / path.rstrip(".")).exists()] == []


def test_the_readme_links_to_every_page_or_to_the_one_that_introduces_its_folder():
    readme, *others = PAGES
    linked = {file for file, _ in links_of(readme)}
    parts = {file for page in linked & set(others) for file, _ in links_of(page) if file.parent == page.with_suffix("")}

    assert set(others) <= linked | parts
