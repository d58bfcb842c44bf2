import tomllib
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamgate import config
from teamgate.config import Sandbox
from teamgate.errors import ConfigError
from teamgate.hosts import Host, lines_to_add
from teamgate.sandbox.proxy import Request
from teamgate.sandbox.reach import Scope, scope_of

HOSTS = st.builds(
    Host,
    st.from_regex(r"[a-z][a-z0-9.-]{0,9}[a-z]|localhost|::1|fd00::2", fullmatch=True),
    st.sampled_from([80, 443, 8443]),
)


@given(st.lists(HOSTS, max_size=4))
def test_the_line_that_is_named_lets_each_refused_host_through(refused):
    names = list(map(str, refused))
    sandbox = Sandbox(
        **{"hosts": ["kept.test"]} | tomllib.loads("\n".join(lines_to_add(names, ["kept.test"], []).values()))
    )
    listed = [*map(Host.parse, sandbox.hosts), *(Host("localhost", port) for port in sandbox.ports)]
    assert all(any(each.covers(host) for each in listed) for host in [*refused, Host("kept.test", 1)])
    assert not sandbox.refusal(names)


@pytest.mark.parametrize("other", ["example.com", "badexample.com", "a.example.com.evil.test"])
def test_a_pattern_covers_only_what_is_below_it(other):
    assert not Host.parse("*.example.com").covers(Host(other, 443))


@pytest.mark.parametrize("entry", ["https://example.com", "example.com/path", "a*.com", "x:99999", ""])
def test_a_bad_host_names_the_form(entry):
    with pytest.raises(ConfigError, match=r"sandbox\.hosts #1: .* write it like"):
        config.validate({"agents": {"a": {"kind": "claude"}}, "sandbox": {"hosts": [entry]}})


@pytest.mark.parametrize(
    "address", ["::1", "::", "::ffff:127.0.0.1", "64:ff9b::7f00:1", "0.0.0.0", "127.9.9.9", "fe80::1"]
)
def test_other_spellings_of_this_machine(address):
    assert scope_of(address) == Scope.LOCAL


@given(
    st.lists(
        st.sampled_from(["GET / HTTP/1.1", "\r\n", "\n", "\r", "Host: a", "X: b", " ", ":", "\0"]), max_size=8
    )
)
def test_a_request_is_refused_or_passed_on_with_one_host_and_one_end(parts):
    with suppress(ValueError):
        head = Request.parse(f"GET / HTTP/1.1{''.join(parts)}\r\n\r\n".encode()).head("ours", None)
        lines = head.split(b"\r\n")
        assert [line for line in lines if line.startswith(b"Host:")] == [b"Host: ours"]
        assert lines.count(b"") == 2 and head.count(b"\n") == head.count(b"\r") == len(lines) - 1
