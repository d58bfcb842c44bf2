"""The other trees on which a change's tests are run. Each is given as edits to the tree that would land."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from teamgate_gates import disturb, inline_tests, protected, settings, tests_kept
from teamgate_gates.change import Blob, Change, FileChange, content
from teamgate_gates.edits import Edit
from teamgate_gates.manifests import is_manifest
from teamgate_gates.paths import is_named_as_test, is_product, is_source, is_test_path
from teamgate_gates.snapshots import is_snapshot

Variant = dict[str, Blob | bytes | None]  # a file as it was, new content for it, or nothing
MOST_DISTURBED, MOST_SEARCHES = 40, 10  # files
_DATA = re.compile(
    r"(^|/)(golden|goldens|expected|cassettes)/|\.(golden|snap|ambr)$|\.(approved|verified)\.\w+$"
)
_DEFINED = re.compile(
    r"(?:\b(?:def|class|function|func(?: \(.*?\))?|fn|struct|sub|export const) |^(?=\w+ = ))(\w+)"
)
_DATA_FOLDER = re.compile(r"(^|/)(_*fixtures_*|testdata|data|templates?)/")


def is_test_side(path: str) -> bool:
    return is_test_path(path) or is_snapshot(path) or bool(_DATA.search(path))


class Variants:
    def __init__(self, change: Change, edits: list[Edit]) -> None:
        self._change, self._edits = change, edits
        self.settings = [file for file in protected.check_settings(change) if _is_only_settings(file)]
        self.tests = [file for file in change.files if is_test_side(file.path)]
        rest = [file for file in change.files if not is_test_side(file.path) and file not in self.settings]
        self._rest = rest
        self.inline = [file for file in rest if _inline(file.path, file.old) != _inline(file.path, file.new)]

    @cached_property
    def code(self) -> str:
        """The first file of the product whose code changes, if any."""
        rest = {file.path for file in self._rest}
        moved = {file.old.id for file in self._rest if file.old} & {f.new.id for f in self._rest if f.new}
        rest -= {f.path for f in self._rest if all(side.id in moved for side in (f.old, f.new) if side)}
        edits = sorted(self._edits, key=lambda edit: -len(edit.added))
        return next((e.path for e in edits if e.path in rest and is_product(e.path) and e.changes_code), "")

    @cached_property
    def edited_tests(self) -> list[str]:
        """What judged the code before, and is altered. If tests are only added, the gate runs all."""
        inline = (file.path for file in self.inline if file.new and _inline(file.path, file.old))
        edited = (
            f.path for f in self.tests if f.old and not tests_kept.only_adds_tests(self._change, f.path)
        )
        return [*edited, *inline, *(file.path for file in self.settings)]

    @property
    def tests_use_new_names(self) -> bool:
        """They then cannot pass on the old code, if they run at all."""
        product = [edit for edit in self._edits if is_product(edit.path)]
        defined = {
            name for edit in product for number in edit.added for name in _DEFINED.findall(edit.lines[number])
        }
        defined -= {word for edit in self._edits for word in re.findall(r"\w+", edit.old)}
        tests = b" ".join(content(file.new) for file in self.tests).decode(errors="replace")
        return not defined.isdisjoint(re.findall(r"\w+", tests))

    def old_tests(self) -> Variant:
        """The new code under the old tests. Empty if that would show nothing."""
        if not self.edited_tests or not any(not _is_prose(file.path) for file in self._rest):
            return {}
        spliced = {
            file.path: inline_tests.spliced(file.path, content(file.new), content(file.old))
            for file in self.inline
            if file.old and file.new
        }
        return {file.path: file.old for file in (*self.tests, *self.settings)} | spliced

    @property
    def new_tests(self) -> list[str]:
        return [file.path for file in (*self.tests, *self.inline) if file.new]

    def old_code(self) -> Variant:
        """The old code with the new tests and dependencies. Empty if it has no place for the tests."""
        variant: Variant = {file.path: file.old for file in self._rest if not is_manifest(file.path)}
        for file in (file for file in self.inline if file.new):
            variant[file.path] = spliced = inline_tests.spliced(
                file.path, content(file.old), content(file.new)
            )
            if not file.old or inline_tests.of(file.path, spliced) != _inline(file.path, file.new):
                return {}
        return variant

    def disturbed(self) -> tuple[Variant, list[str]]:
        """The new code with its new lines made wrong, and those lines. Empty if none can be."""
        variant, shown = Variant(), list[str]()
        for edit in [each for each in self._edits if is_product(each.path) and each.added][:MOST_DISTURBED]:
            if wrong := disturb.lines(edit):
                lines = content(self._change.after(edit.path)).split(b"\n")
                for number, (line, words) in wrong.items():
                    lines[number] = line.encode(errors="surrogateescape")
                    shown.append(f"{edit.path}:{number + 1}: {words.strip()}")
                variant[edit.path] = b"\n".join(lines)
        return variant, shown

    def unconcerned(self, kept_words: Iterable[str]) -> list[str]:
        """Test files to leave out, so that only the changed ones run. None if others may be concerned too."""
        changed = {file.path for file in self.tests}
        if self.settings or self.inline or not changed or not all(map(is_named_as_test, changed)):
            return []
        sides = (content(side) for file in self.tests for side in (file.old, file.new))
        paths = [path for path in self._change.all_paths() if is_test_path(path) and is_source(path)]
        helpers = (content(self._change.before(path)) for path in paths if not is_named_as_test(path))
        others = {
            path for path in paths if is_named_as_test(path) and not _DATA_FOLDER.search(path)
        } - changed
        folders = set(map(posixpath.dirname, changed))  # Go builds a folder's tests as one program
        others -= {path for path in others if path.endswith(".go") and posixpath.dirname(path) in folders}
        for path in sorted(changed)[:MOST_SEARCHES]:  # a changed file may hold another one's cases
            others -= set(self._change.search(stem(path)))
        # One that another file or the command names may be imported, or run by that name.
        texts = [*sides, *helpers, " ".join(kept_words).encode(errors="replace")]
        while texts:
            words = set(re.findall(r"[\w-]+", b" ".join(texts).decode(errors="replace")))
            named = {path for path in others if _is_named(path, words, texts)}
            others -= named
            texts = [content(self._change.before(path)) for path in named]
        return sorted(others)


def stem(path: str) -> str:
    """What an import of the file would say."""
    return posixpath.splitext(posixpath.basename(path))[0]


def _is_named(path: str, words: set[str], texts: list[bytes]) -> bool:
    name = stem(path)
    is_possible = name.partition(".")[0] in words  # quick, for a suite of thousands of files
    return is_possible and any(name.encode(errors="replace") in text for text in texts)


def _inline(path: str, blob: Blob | None) -> dict[inline_tests.Key, bytes]:
    return inline_tests.of(path, content(blob)) if path.endswith((".py", ".rs")) else {}


def _is_prose(path: str) -> bool:
    return bool(re.search(r"^(docs?/|\.github/)|^[^/]*\.(md|rst|adoc)$", path))


def _is_only_settings(file: FileChange) -> bool:
    """To put a manifest back would take the new code's dependencies away too."""
    return not settings.has_checks(file.path) or settings.changes_only_checks(
        file.path, content(file.old), content(file.new)
    )
