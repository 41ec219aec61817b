import gzip
import io
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import ASSERTION, HANG, PANIC, RACE, Found, events, read

from agonize.errors import BadInput
from agonize.triage.formats import read_stream, read_text
from agonize.triage.readers import decoding
from agonize.triage.records import SourceRecord
from agonize.triage.sources import read_path

TEXT = f"=== RUN   TestJoin\n{ASSERTION}--- FAIL: TestJoin (3.00s)\n--- PASS: TestCafé (1.00s)\nFAIL\n"
JSON = events("TestJoin", "fail", ASSERTION) + events(None, "fail")
XML = '<?xml version="1.0" encoding="UTF-8"?>\n<testsuite>\n<testcase name="café"><failure/></testcase>\n</testsuite>\n'
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian and gzipped": lambda text: gzip.compress(f"\ufeff{text}".encode("utf-16-be")),
    "no last newline": lambda text: text.rstrip().encode(),
    "blank lines first": lambda text: f"\n\n{text}".encode(),
    "colours": lambda text: text.replace("\n", "\x1b[0m\n").encode(),
}


@pytest.mark.parametrize("text", [TEXT, JSON, XML], ids=["text", "json", "xml"])
@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved_the_records_and_the_digest_are_the_same(text, way):
    stream = io.BytesIO(SAVED[way](text))

    assert list(read_stream(stream, "saved")) == list(read_text(text, "clean"))
    assert not stream.closed


def test_bytes_that_are_not_utf_8_are_shown_and_named_and_leave_the_signature_alone():
    log = "--- FAIL: TestJoin (1.00s)\n    a_test.go:1: the lobby is überfüllt\n"

    found = Found(read_stream(io.BytesIO(log.encode("latin-1")), "log"))

    assert found.reasons == {"TestJoin": "the lobby is \ufffdberf\ufffdllt"}
    assert "not UTF-8" in found.source.unread[0]
    assert found.signatures == read(log.replace("ü", "")).signatures


def test_utf_16_without_its_mark_is_named_even_as_a_part_of_a_log():
    wide = TEXT.encode("utf-16-le")

    with pytest.raises(BadInput, match="UTF-16 without a byte order mark"):
        list(read_stream(io.BytesIO(wide), "log"))
    assert "UTF-16" in Found(read_stream(io.BytesIO(TEXT.encode() + wide), "log")).source.unread[-1]


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "windows-1252", "UTF-16"])
def test_xml_is_read_in_the_encoding_that_it_declares(encoding):
    saved = XML.replace("UTF-8", encoding).encode(encoding)

    assert Found(read_stream(io.BytesIO(saved), "log")).outcomes == [("café", "failed")]


@pytest.mark.parametrize("encoding", ["Shift_JIS", "no-such"])
def test_an_encoding_that_the_parser_lacks_is_refused(encoding):
    with pytest.raises(BadInput, match="declares an encoding"):
        read(XML.replace("UTF-8", encoding))


def test_another_run_has_another_digest():
    assert read(TEXT).source.digest != read(TEXT.replace("3.00s", "3.01s")).source.digest


def test_where_a_block_ends_changes_nothing(monkeypatch):
    whole = list(read_text(TEXT, "log"))
    monkeypatch.setattr(decoding, "_BLOCK", 7)

    assert list(read_text(TEXT, "log")) == whole


def test_gzip_cut_short_gives_what_it_has():
    found = Found(read_stream(io.BytesIO(gzip.compress(TEXT.encode())[:-8]), "log"))

    assert found.outcomes == read(TEXT).outcomes
    assert "compressed data is cut short" in found.source.unread[0]


@pytest.mark.parametrize("content", [b"", b"\x1f\x8b", b"make: nothing to do\n", bytes(range(256))])
def test_a_file_with_no_tests_says_so(content):
    with pytest.raises(BadInput, match=r"build\.log holds no tests"):
        list(read_stream(io.BytesIO(content), "build.log"))


def test_a_missing_file(tmp_path):
    with pytest.raises(BadInput, match=r"absent\.log: No such file"):
        list(read_path(tmp_path / "absent.log"))


def test_a_line_over_the_limit_is_refused_by_its_number():
    with pytest.raises(BadInput, match="the log:2: the line is over the limit of 16 MiB"):
        read("first\n" + "x" * (decoding.LINE_LIMIT + 1))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_over_the_limit_is_refused_before_any_record(monkeypatch, pack):
    monkeypatch.setattr(decoding, "FILE_LIMIT", 600_000)

    with pytest.raises(BadInput, match="big is over the limit"):
        next(read_stream(io.BytesIO(pack(JSON.encode() * 1000)), "big"))


def test_memory_does_not_grow_with_the_log():
    def peak(repeats):
        stream = io.BytesIO(b"=== RUN   TestTalks\n" + (b"    a_test.go:1: " + b"words " * 300 + b"\n") * repeats)
        tracemalloc.start()
        try:
            list(read_stream(stream, "log"))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(4000) < 1.2 * peak(800)


LINES = [
    *(TEXT + JSON + XML + PANIC + HANG + RACE).splitlines(),
    *("=== PAUSE TestJoin", "=== NAME  TestMatch", "=== RUN   TestMatch/endless", "    --- FAIL: TestPick/a (0.00s)"),
    *("FAIL e2e.TestJoin (-1.00s)", "FAIL e2e", "=== FAIL: e2e TestJoin (1s)", "=== FAIL: e2e", "DONE 2 runs"),
    *("ok  \ta\t1s", "FAIL\ta [build failed]", "# a", "VERBOSE: ", "```", '{"Action":"fail","Test":7}'),
]


@settings(max_examples=150, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["", "", "VERBOSE: ", "Step #1: "]), st.sampled_from(LINES)), max_size=40))
def test_lines_in_any_order_give_signed_failures_or_a_refusal(lines):
    try:
        *records, source = read_text("\n".join(map("".join, lines)), "log")
    except BadInput:
        return

    assert isinstance(source, SourceRecord)
    for each in records:
        is_failure = getattr(each, "outcome", "failed") == "failed" and not getattr(each, "parent", False)
        assert bool(each.signature) == bool(each.reason) == is_failure


@pytest.mark.parametrize("declared", ["utf8", "utf-16", "UTF-8"])
def test_xml_in_utf_8_may_declare_any_unicode_after_a_mark_and_a_blank_line(declared):
    saved = f"\n{XML.replace('UTF-8', declared)}".encode("utf-8-sig")

    assert next(read_stream(io.BytesIO(saved), "saved")).test == "café"


def test_what_another_tool_appended_to_utf_16_is_said_to_be_unread():
    saved = "--- PASS: TestRank (1.00s)\r\n".encode("utf-16") + TEXT.replace("\n", "\r\n").encode()

    *_, source = read_stream(io.BytesIO(saved), "saved")

    assert "mixes encodings" in source.unread[-1]
