import pytest

from teamgate.plan.mentions import to_change


@pytest.mark.parametrize(
    ("text", "files"),
    [
        ("Add the flag to `cli/main.py`.", ["cli/main.py"]),
        ("In `cli/main.py`, register the command. See `docs/cli.md`.", ["cli/main.py"]),
        ("Remove the shim from `lib/old.py`.", ["lib/old.py"]),
        ("Add a parser like the one in `lib/csv.py`.", []),
        ("Write tests for `lib/core.py`.", []),
        ("Create `lib/x.py`, which wraps `lib/core.py`.", ["lib/x.py"]),
        ("Fix the bug reported in `tests/test_a.py`.", []),
        ("Do not change `lib/core.py`.", []),
        ("Update `lib/a.py`. `lib/a.py` must not grow.", []),
    ],
)
def test_a_file_counts_only_if_the_text_says_to_change_it(text, files):
    assert list(to_change(text)) == files
