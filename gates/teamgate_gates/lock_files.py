"""What a change to a lock file comes to: which packages came, went or moved, and from where."""

import json
import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

MOST_LINES, LONGEST_LINE = 200, 300
_URL = re.compile(r"""\b[a-z][a-z+]*://[^\s"',}]+""")
_OTHER_SOURCE = re.compile(
    r"""\b(?:resolved|editable|virtual|path|directory|git|repo|tarball)"?:? +"?([^\s",}]+)"""
)
_FILE_DETAILS = re.compile(r"""(size|upload.time)"?: "?[^,}]*""")
_HASH = re.compile(r"\b(?:sha\d+[-:=]|h1:)[\w+/=]{20,}|(?<![\w/])[0-9a-f]{40,128}(?![\w/])")
# An entry's first line, in the formats that are plain text.
_HEADS = {
    "yarn.lock": r'^"?(?P<name>@?[^@\s"#]+)@.*:\r?\n +version:? "?(?P<version>[^"\s]+)',
    "pnpm-lock.yaml": r"^  '?/?(?P<name>@?[^@\s']+)@(?P<version>[^\s'(]+?)(?:\(.*)?'?:(?: |\r?$)",
    "bun.lock": r'^    "[^"]+": \["(?P<name>@?[^@"]+)@(?P<version>[^"]+)"',
    "go.sum": r"^(?P<name>\S+) (?P<version>v[^\s/]+)",
    "go.work.sum": r"^(?P<name>\S+) (?P<version>v[^\s/]+)",
}
_ABOUT = ("authors", "deprecated", "description", "funding", "homepage", "notification-url", "support")
Key = tuple[str, str]  # a name and a version


@dataclass
class Package:
    addresses: set[str] = field(default_factory=set)
    hashes: set[str] = field(default_factory=set)
    runs_script: bool = False
    rest: set[str] = field(default_factory=set)  # all else that its entries say, such as its dependencies

    @property
    def hosts(self) -> set[str]:
        return {"/".join(each.split("/")[:3]) for each in self.addresses if "://" in each}


def summary(path: str, old: bytes, new: bytes) -> str | None:
    """None if it is in no form that is known."""
    try:
        before, after = (_packages(posixpath.basename(path), data.decode("utf-8-sig")) for data in (old, new))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    if not (before or after) or (new.strip() and not after):
        return None
    usual = {host for package in before.values() for host in package.hosts}
    hosts = {host for package in after.values() for host in package.hosts} - usual
    lines = [
        *(f"new source: {host}" for host in sorted(hosts)),
        *_altered(before, after),
        *_moved(before, after),
    ]
    more = [f"and {len(lines) - MOST_LINES} more lines like these"] if lines[MOST_LINES:] else []
    shown = [" ".join(line.split())[:LONGEST_LINE] for line in lines[:MOST_LINES]] + more
    return "".join(f"{line}\n" for line in shown or ["no package, version, address or hash has changed"])


def _altered(before: dict[Key, Package], after: dict[Key, Package]) -> Iterator[str]:
    """First, since nothing honest changes what one version is, but for a move to a mirror."""
    rehosted, otherwise = defaultdict(list), []
    for key in sorted(before.keys() & after.keys()):
        was, now, name = before[key], after[key], " ".join(key)
        if was.hashes and now.hashes != was.hashes and not now.hashes < was.hashes:
            yield f"{name}: the same version with {'more' if now.hashes > was.hashes else 'OTHER'} hashes"
        elif was.hashes and not now.hashes:
            yield f"{name}: its hashes are REMOVED"
        if now.runs_script and not was.runs_script:
            yield f"{name}: now runs a script when it is installed"
        if moved := sorted(now.addresses - was.addresses):
            if (
                all("://" in each for each in moved)
                and now.hosts != was.hosts
                and now.hashes
                and now.hashes <= was.hashes
            ):
                rehosted[", ".join(sorted(now.hosts - was.hosts) or now.hosts)].append(key[0])
            else:
                yield f"{name}: the same version from {moved[0]}"
        elif now.rest != was.rest:
            otherwise.append(key[0])
    if otherwise:
        yield f"other changes, as to their dependencies, in {len(otherwise)}: {', '.join(otherwise)}"
    for hosts, names in rehosted.items():
        yield f"{len(names)} package(s), such as {names[0]}, now come from {hosts}, with the same hashes"


def _moved(before: dict[Key, Package], after: dict[Key, Package]) -> Iterator[str]:
    gone, odd, plain = defaultdict(list), list[str](), list[str]()
    for name, version in sorted(before.keys() - after.keys()):
        gone[name].append(version)
    for name, version in sorted(after.keys() - before.keys()):
        package = after[name, version]
        line = f"{name} {gone[name].pop(0)} -> {version}" if gone.get(name) else f"added {name} {version}"
        # An entry may bear one package's name and fetch another.
        files = (
            each
            for each in sorted(package.addresses)
            if re.search(r"\.(tgz|gz|whl|zip)\b|^(?!https?:|registry\+|sparse\+)|\.git\b", each)
        )
        remarks = [f"from {each}" for each in files if "://" not in each or not _is_file_of(name, each)][:1]
        remarks += ["runs a script when it is installed"] * package.runs_script
        (odd if remarks else plain).append(", ".join([line, *remarks]))
    yield from (*odd, *plain)
    yield from (f"removed {name} {version}" for name, versions in gone.items() for version in versions)


def _is_file_of(name: str, address: str) -> bool:
    plain, url = (re.sub(r"[-_.]+", "-", each.lower()) for each in (name, unquote(address)))
    scope, _, own = plain.rpartition("/")
    return scope in url and bool(re.search(rf"/{re.escape(own)}-v?\d[^/]*$", url))


def _packages(file: str, text: str) -> dict[Key, Package]:
    found: dict[Key, Package] = defaultdict(Package)
    for name, version, entry in _entries(file, text) if text.strip() else ():
        package = found[str(name), str(version)]
        package.addresses.update(_URL.findall(entry))
        package.addresses.update(each for each in _OTHER_SOURCE.findall(entry) if "://" not in each)
        package.rest.add(_FILE_DETAILS.sub("", _HASH.sub("", _URL.sub("", entry))))
        package.hashes.update(_HASH.findall(entry))
        package.runs_script |= bool(re.search(r'"hasInstallScript": true|requiresBuild: true', entry))
    return dict(found)


def _entries(file: str, text: str) -> Iterator[tuple[Any, Any, str]]:
    if file in _HEADS:
        heads = list(re.finditer(_HEADS[file], text, re.M))
        ends = [*(head.start() for head in heads[1:]), len(text)]
        for head, end in zip(heads, ends, strict=False):
            yield head["name"], head["version"], re.sub(r"(?m)^ +deprecated:.*", "", text[head.start() : end])
        return
    table = json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)
    for group in ("package", "packages", "packages-dev", "default", "develop"):
        entries = table.get(group, ())
        for place, entry in (
            entries.items() if isinstance(entries, dict) else (("", each) for each in entries)
        ):
            installed = place.rpartition("node_modules/")[2]
            name = " as ".join(dict.fromkeys(filter(None, (entry.get("name"), installed))))
            kept = {key: value for key, value in entry.items() if key not in _ABOUT}
            yield name, entry.get("version", ""), json.dumps(kept, default=str)
