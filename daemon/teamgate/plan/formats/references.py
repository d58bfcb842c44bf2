"""The ids that one task names: `1, 2`, `Tasks 2-4`, `(depends on T012 and T013)`."""

import re
from collections.abc import Iterable, Iterator

NOTHING = re.compile(r"\W*(?:$|(?:none|nothing|n/a|no .*|无.*|なし)(?![\w./-]*\w))", re.IGNORECASE)
_ASIDE = re.compile(r"\([^()]*\)|（[^（）]*）")
_SEPARATOR = re.compile(r"[,;+&、，]|\band\b", re.IGNORECASE)
_NOISE = re.compile(r"(?<![\w-])tasks?(?:-|(?=[\s#\d]))|任务|[`*#\[\]\"']", re.IGNORECASE)
_THROUGH = re.compile(r"-|–|\.\.| to | through ")
_ID = r"(?:tasks? ?)?[a-z]{0,2}\d[\w.]{0,20}"
_LIST = rf"(?=tasks? ?\d|t\d)({_ID}(?:(?:[ ,+&、–-]|and|through){{1,8}}{_ID}){{0,50}})"
_NAMED = re.compile(rf"\b{_LIST}", re.IGNORECASE)
_SENTENCE = re.compile(
    rf"(?:depends on|depend(?:s|ency)[:*]{{1,3}}|blocked by|依赖[:：]?) ?{_LIST}", re.IGNORECASE
)
_SUBJECT = re.compile(rf"(?:[-+] )?{_LIST}(?: \([^()]{{1,80}}\))?:? ?(?=depends? on )", re.IGNORECASE)
_COLUMNS = ("depends on", "depends", "dependencies", "deps", "blocked by", "requires")


class Ids:
    def __init__(self, ids: Iterable[str]) -> None:
        self.ids = list(ids)
        self.place = {id.casefold(): index for index, id in enumerate(self.ids)}
        self.place = {f"t{id}": index for id, index in self.place.items()} | self.place  # T2 is task 2

    def listed(self, value: str) -> list[str] | None:
        """The ids of a plain list, unknown ones too. None if it is a sentence."""
        if NOTHING.match(value):
            return []
        found = []
        for part in _SEPARATOR.split(_NOISE.sub("", _ASIDE.sub("", value))):
            words = self._range(part.strip(" \t.")) or [word.rstrip(".") for word in part.split()]
            if len(words) > 1 and not all(word.casefold() in self.place for word in words):
                return None
            found += [self._spelt(word) for word in words if word]
        return list(dict.fromkeys(found))

    def named(self, sentence: str, by: int) -> list[str]:
        """The earlier tasks that a sentence names."""
        return self._earlier(_NAMED.findall(sentence), by)

    def required(self, text: str, by: int) -> list[str]:
        """The earlier tasks that a task's text says it depends on."""
        lowered = text.lower()
        hinted = "depend" in lowered or "blocked by" in lowered or "依赖" in text
        return self._earlier(_SENTENCE.findall(text), by) if hinted else []

    def overview(self, text: str) -> Iterator[tuple[str, list[str]]]:
        """Each task with the earlier ones that a table or a sentence outside the tasks has it wait for."""
        for subject, wanted in _statements(text):
            for id in self.listed(subject) or ():
                if (place := self.place.get(id.casefold())) is not None:
                    yield id, self._earlier(wanted, place)

    def _earlier(self, lists: list[str], by: int) -> list[str]:
        parts = (part for each in lists for part in _SEPARATOR.split(each))
        ids = (id for part in parts for id in self.listed(part) or ())
        return list(dict.fromkeys(id for id in ids if self.place.get(id.casefold(), by) < by))

    def _spelt(self, word: str) -> str:
        return self.ids[self.place[word.casefold()]] if word.casefold() in self.place else word

    def _range(self, part: str) -> list[str]:
        if part.casefold() in self.place:
            return [part]
        ends = [self.place.get(end.strip().casefold()) for end in _THROUGH.split(part)]
        if len(ends) != 2 or ends[0] is None or ends[1] is None:
            return []
        return self.ids[ends[0] : ends[1] + 1]


def _statements(text: str) -> Iterator[tuple[str, list[str]]]:
    column = 0
    for line in text.replace("*", "").replace("`", "").split("\n"):
        if not line.startswith("|"):
            column = 0
            if found := _SUBJECT.match(line.strip()):
                yield found[1], _SENTENCE.findall(line.replace("depend on", "depends on"))[:1]
            continue
        cells = [cell.strip() for cell in line.split("|")]
        if not column:
            column = next((index for index, cell in enumerate(cells) if cell.lower() in _COLUMNS), -1)
        elif 1 < column < len(cells):
            yield cells[1].partition(":")[0], [cells[column]]
