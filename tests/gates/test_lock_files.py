import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamgate_gates.lock_files import summary

ONE, TWO = "a" * 64, "b" * 64
FORMS = {
    "uv.lock": lambda name, version, url, hash: (
        f'[[package]]\nname = "{name}"\nversion = "{version}"\n'
        f'sdist = {{ url = "{url}", hash = "sha256:{hash}" }}\n'
    ),
    "yarn.lock": lambda name, version, url, hash: (
        f'{name}@^1:\n  version "{version}"\n  resolved "{url}"\n  integrity sha512-{hash}\n'
    ),
    "pnpm-lock.yaml": lambda name, version, url, hash: (
        f"  {name}@{version}:\n    resolution: {{integrity: sha512-{hash}, tarball: {url}}}\n"
    ),
    "package-lock.json": lambda name, version, url, hash: (
        f"node_modules/{name}",
        {"version": version, "resolved": url, "integrity": f"sha512-{hash}", "funding": "https://no.test"},
    ),
}


def package(name, version="1.0", host="a.test", file="", hash=ONE):
    return name, version, f"https://{host}/{file or name}-{version}.tgz", hash


def lock(file, *packages):
    entries = [FORMS[file](*each) for each in packages]
    return (json.dumps({"packages": dict(entries)}) if file.endswith("json") else "".join(entries)).encode()


@pytest.mark.parametrize("file", FORMS)
def test_what_came_went_moved_or_was_altered(file):
    old = lock(file, *map(package, ("same", "gone", "newer", "forged", "mirrored")))
    new = lock(
        file,
        *(package("same"), package("newer", "2.0"), package("forged", hash=TWO)),
        *(package("mirrored", host="b.test"), package("new"), package("disguised", file="other")),
    )
    assert summary(file, old, new).splitlines() == [
        "new source: https://b.test",
        "forged 1.0: the same version with OTHER hashes",
        "1 package(s), such as mirrored, now come from https://b.test, with the same hashes",
        "added disguised 1.0, from https://a.test/other-1.0.tgz",
        "added new 1.0",
        "newer 1.0 -> 2.0",
        "removed gone 1.0",
    ]


@given(
    st.sampled_from([*FORMS, "go.sum", "bun.lock"]),
    st.binary(max_size=30) | st.sampled_from([b'{"packages": [1]}', b"package = 1"]),
)
def test_any_bytes_give_a_summary_or_none(file, data):
    assert isinstance(summary(file, b"", data), str | None)


def test_a_source_that_is_no_web_address_shows_too():
    file, entry = "package-lock.json", {"version": "1.0", "resolved": "file:vendor/a-1.0.tgz"}
    new = json.loads(old := lock(file, package("a")))
    new["packages"] |= {
        "node_modules/b/node_modules/a": entry,
        "node_modules/c": entry | {"resolved": "github:x/y"},
    }
    assert summary(file, old, json.dumps(new).encode()).splitlines() == [
        "a 1.0: the same version from file:vendor/a-1.0.tgz",
        "added c 1.0, from github:x/y",
    ]
