import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamgate import config
from teamgate.errors import ConfigError

CLEAN = '[team]\nsize = 2\n\n[agents.main]\nkind = "claude"\n\n[[gate]]\nname = "tests"\nrun = "make test"\n'


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n\n"),
        CLEAN.replace("team", "Team")
        .replace("size", "SIZE")
        .replace("claude", "Claude")
        .replace("gate", "Gate"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text):
    assert config.load(text.encode()) == config.load(CLEAN.encode())


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (CLEAN.replace("size", "sise"), "team: unknown key 'sise'; did you mean 'size'?"),
        (CLEAN + 'watch = ["main"]', "move it above the first [table]"),
        (CLEAN.replace("[[gate]]", "[gate]"), "should be written [[gate]]"),
        (CLEAN.replace('run = "make test"', ""), "gate #1.run: this key is required"),
        (CLEAN.replace("size = 2", "size ="), "line 2"),
        (CLEAN.replace("tests", "Secrets"), "already taken"),
        (CLEAN.replace("claude", "command"), "needs a program"),
        (CLEAN + '[[review]]\nname = "docs"', "every [[review]] is advisory"),
        ('subject = "{titel}"\n' + CLEAN, "it can use {title}"),
        (CLEAN + "[ship]\npull_request = true", "set push = true"),
        (CLEAN + "#" * config.MAX_BYTES, "larger than"),
    ],
    ids=lambda value: value[:30],
)
def test_an_error_names_the_place_and_the_remedy(text, says):
    with pytest.raises(ConfigError) as error:
        config.load(text.encode())
    assert str(error.value).startswith(".teamrc: ")
    assert says in str(error.value)


def test_a_clones_file_overrides_key_by_key():
    loaded = config.load(CLEAN.encode(), b'[Team]\nRounds = 9\n[agents.main]\nmodel = "large"\n')
    assert (loaded.team.size, loaded.team.rounds) == (2, 9)
    assert (loaded.agents["main"].kind, loaded.agents["main"].model) == ("claude", "large")


@given(
    st.integers(0, len(CLEAN)),
    st.integers(0, 12),
    st.binary(max_size=8) | st.text('[]="\n.a1{},').map(str.encode),
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(start, length, junk):
    data = CLEAN.encode()
    try:
        loaded = config.load(data[:start] + junk + data[start + length :])
    except ConfigError as error:
        assert str(error).startswith(".teamrc: ")
    else:
        assert loaded.agents


def test_the_order_of_agents_is_a_setting_to_accept():
    agents = {"one": {"kind": "claude"}, "two": {"kind": "codex"}}
    first, second = (config.validate({"agents": dict(each)}) for each in (agents, reversed(agents.items())))
    assert first.trusted().differences(second) == ["agents"]
