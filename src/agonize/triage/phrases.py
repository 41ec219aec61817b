"""The phrases that the terminal, Markdown and HTML share."""

import re
from collections.abc import Callable, Iterator, Mapping

from agonize.report.words import counted, one_line
from agonize.triage.findings import GATE, FailingTest, Failures, Rate, ReportSection, Selection, Signature

Quote = Callable[[str], str]  # makes text from a log safe for one medium

_WEB_ADDRESS = re.compile(r"https?://[\w.:/?#@!$&+,;=%~-]+", re.ASCII | re.IGNORECASE)
_LABEL_WIDTH = 60
_NAMED = 3


def is_web_address(text: str) -> bool:
    return bool(_WEB_ADDRESS.fullmatch(text))


def short_commit(commit: str) -> str:
    return commit[:10] if re.fullmatch("[0-9a-f]{40,}", commit) else commit


def fraction(rate: Rate, noun: str) -> str:
    share = rate.failed / rate.of
    percent = f"{100 * share:.0f}%"
    # Rounding must not turn a flake into never or always.
    if 0 < share < 0.01:
        percent = "<1%"
    elif 0.99 < share < 1:
        percent = ">99%"
    return f"{rate.failed:,} of {counted(rate.of, noun)} ({percent})"


def labelled(labels: Mapping[str, str | None], quote: Quote) -> str:
    def named(key: str) -> str:
        if (value := labels[key]) is None:
            return f"no {quote(one_line(key, _LABEL_WIDTH))} label"
        return quote(one_line(value if key == "product" else f"{key}={value}", _LABEL_WIDTH))

    keys = sorted(labels, key=lambda key: (labels[key] is None, key != "product", key.startswith(GATE)))
    return " and ".join([*map(named, keys[:_NAMED]), *[f"{len(keys) - _NAMED} more"] * (len(keys) > _NAMED)])


def tallied(counts: Mapping[str, int], quote: Quote) -> str:
    return ", ".join(f"{quote(one_line(name, _LABEL_WIDTH))} ({number:,})" for name, number in counts.items())


def seen(found: Failures, quote: Quote) -> str:
    first, last = found.first.day, found.last.day
    parts = [f"seen {counted(found.failures, 'time')}", f"first on {first}"]
    if last != first:
        parts.append(f"last on {last}")
    if found.only_on:
        parts.append(f"only on {labelled(found.only_on, quote)}")
    return ", ".join(parts)


def how_often(found: Signature | FailingTest) -> str:
    if not found.rate:
        return f"{counted(found.failures, 'failure')}, no rate"
    rate = fraction(found.rate, "run" if isinstance(found, Signature) else "attempt")
    return rate + f", and {counted(found.unrated, 'failure')} with no rate" * bool(found.unrated)


def tests_hit(signature: Signature, quote: Quote) -> str:
    named = [
        quote(one_line(share.test or share.package or "(no name)", 100))
        + f" ({share.failures:,}, {share.state or 'package'})"
        for share in signature.tests[:_NAMED]
    ]
    more = len(signature.tests) - len(named)
    return ", ".join(named) + f" and {more:,} more" * bool(more)


def facts(signature: Signature, quote: Quote) -> Iterator[str]:
    if signature.rate:
        yield f"hit {how_often(signature)}"
    yield f"in {tests_hit(signature, quote)}"
    if signature.causes:
        yield f"cause: {tallied(signature.causes, quote)}"


def explanation(test: FailingTest, quote: Quote) -> str:
    parts = [test.why + f", among the runs with {labelled(test.judged_on, quote)}" * bool(test.judged_on)]
    if test.only_on and test.only_on != test.judged_on:
        parts.append(f"only on {labelled(test.only_on, quote)}")
    if test.causes:
        parts.append(f"cause: {tallied(test.causes, quote)}")
    if test.quarantined:
        parts.append("quarantined")
    return "; ".join(parts)


def overview(section: ReportSection, quote: Quote) -> list[str]:
    first, last = min(section.days), max(section.days)
    runs = f"{counted(section.runs, 'run')} " + (f"on {first}." if first == last else f"from {first} to {last}.")
    sentences = [runs + (f" Failed: {fraction(section.rate, 'attempt')}." if section.rate else "")]
    if section.unrated_runs:
        unrated = section.failures - (section.rate.failed if section.rate else 0)
        sentences.append(
            f"No rate counts {counted(section.unrated_runs, 'run')} with {counted(unrated, 'failure')}: "
            "pastes and logs that list no passes have no denominator."
        )
    if states := ", ".join(f"{number:,} {state}" for state, number in section.states.items() if number):
        sentences.append(f"Tests that have failed: {states}.")
    if section.causes:
        sentences.append(f"Causes in agonize's own runs: {tallied(section.causes, quote)}.")
    return sentences


def selected(selection: Selection, quote: Quote) -> str:
    parts = [f"since {selection.since}"] * bool(selection.since)
    parts += [f"on {labelled(selection.labels, quote)}"] * bool(selection.labels)
    return f"Only runs {' '.join(parts)}." if parts else ""
