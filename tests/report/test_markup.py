import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from teamgate.report import markup

MARKS = [*"`\\|*_$()'.:! \n", "``", "~~", "[a](b)", "![a](b)", "<b>", "&amp;", "a"]
ON_A_FORGE = ["@me", "#1", "!2", "GH-3", "/close", "closes ", "www.a.org", "https://a.org"]
hostile = st.lists(st.sampled_from(MARKS + ON_A_FORGE)).map("".join)
parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@given(hostile)
def test_outside_code_spans_there_are_only_words(words):
    [inline] = [token for token in parser.parse(f"- Task {markup.text(words)}") if token.children]
    assert {child.type for child in inline.children} <= {"text", "code_inline"}
    outside = " ".join(child.content for child in inline.children if child.type == "text")
    assert not re.search(r"[@#<\[$/&~]|!\d|-\d|www\.\w|:\w+:", outside)


@given(hostile)
def test_a_cell_stays_one_cell(words):
    tokens = parser.parse(f"| a | b |\n|---|---|\n| {markup.cell(words)} | end |")
    assert [token.content for token in tokens if token.type == "inline"][-1] == "end"


@pytest.mark.parametrize(
    "words", ["Closes #1", "`closes #1`", "`fixes https://a.org/issues/1`", "Fixes GH-1"]
)
def test_no_closing_phrase_survives_even_in_the_raw_text(words):
    for escaped in (markup.text(words), markup.label(words)):
        assert not re.search(r"(?i)(closes|fixes) +(#|https:|GH-)", escaped)


def test_ordinary_prose_is_left_alone():
    prose = "It didn't pass (`make test`), so re-run it: 3.5 s, 12%. Ça va?"
    assert markup.text(prose) == prose


@pytest.mark.parametrize("words", ["=1+1", " +1", "\t-1", "@SUM(A1)", '"open'])
def test_a_field_is_no_formula(words):
    assert markup.field(words).startswith("'")
