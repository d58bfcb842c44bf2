"""Which files and npm scripts a shell command runs, as opposed to those it only names."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import pairwise

from teamgate_gates import manifests
from teamgate_gates.change import Blob, content

_PRELUDE = re.compile(
    r"\w+=.*|-.*|\d+[smh]?|[!{]|if|then|else|do|env|exec|time|timeout|nice|xvfb-run|cross-env"
    r"|uvx?|poetry|pdm|pipenv|hatch|bundle|npx|run"
)
_LAUNCHER_OPTIONS = ("--with", "--extra", "--group", "--python", "--package", "--from", "--env-file")
_SHELL = re.compile(r"(ba|da|z)?sh|source|\.")
_INTERPRETER = re.compile(r"python[\d.]*|coverage|node|tsx|ts-node|deno|ruby|perl|php")
_OPTION_WITH_VALUE = ("-W", "-X", "-r", "-o", "--require", "--import", "--loader")
_CONFIG_OPTION = ("--config", "--config-file", "--rcfile", "--project", "--require", "--import")
_A_TEST = re.compile(r"(^|/)test_[^/]*\.py$|[._-](test|spec)\.(py|[cm]?[jt]sx?)$")


@dataclass
class Scripts:
    """All that some commands run, followed through make targets, npm scripts and shell scripts."""

    tree: Callable[[str], Blob | None]
    files: set[str] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)  # run by `python -m`
    npm: set[str] = field(default_factory=set)
    commands: list[list[str]] = field(default_factory=list)  # each simple command, as words
    _seen: set[tuple[str, str]] = field(default_factory=set)

    def follow(self, script: str, folder: str = "") -> None:
        if (script, folder) in self._seen or len(self._seen) > 200:
            return
        self._seen.add((script, folder))
        for words in _simple_commands(script):
            self.commands.append(words)
            if words[0] == "cd":
                folder = _join(folder, words[-1])
            else:
                self._command(words[0], words[1:], folder)

    def runs(self, path: str) -> bool:
        """A Makefile may include files by a pattern."""
        return path in self.files or any(fnmatchcase(path, each) for each in self.files if "*" in each)

    def read(self, path: str) -> bytes:
        return b"" if path.partition("/")[0] in ("", ".", "..") else content(self.tree(path))

    def _command(self, program: str, arguments: list[str], folder: str) -> None:
        name = posixpath.basename(program)
        options = dict(pairwise(arguments))
        values = {options.get(option) for option in _OPTION_WITH_VALUE}
        plain = [word for word in arguments if not word.startswith("-") and word not in values | {"run"}]
        self.files.update(_join(folder, options[option]) for option in _CONFIG_OPTION if option in options)
        if re.search(r"config|\.(ini|toml|cfg)$", options.get("-c", "")):  # `-c` means much else, too.
            self.files.add(_join(folder, options["-c"]))
        if "/" in program or program.endswith(".py"):
            self._file(_join(folder, program))
        if name in ("make", "$MAKE"):
            folder = _join(folder, options.get("-C", ""))
            usual = (each for each in ("GNUmakefile", "makefile") if self.read(_join(folder, each)))
            self._make(folder, options.get("-f") or next(usual, "Makefile"), plain)
        elif name in ("npm", "pnpm", "yarn", "bun"):
            self._npm(folder, plain)
        elif _SHELL.fullmatch(name) and plain and any(re.fullmatch(r"-\w*c", word) for word in arguments):
            self.follow(plain[0], folder)
        elif _INTERPRETER.fullmatch(name) and "-m" in options:
            self.modules.add(options["-m"].partition(".")[0])
            module = _join(folder, options["-m"].replace(".", "/"))
            self.files.update((f"{module}.py", f"{module}/__main__.py"))
        elif _SHELL.fullmatch(name) and plain:
            self._file(_join(folder, plain[0]), shell=True)
        elif _INTERPRETER.fullmatch(name) and plain and not {"--test", "--check", "-c"} & {*arguments[:1]}:
            self._file(_join(folder, plain[0]))

    def _file(self, path: str, *, shell: bool = False) -> None:
        if not _A_TEST.search(path):
            self.files.add(path)
        data = self.read(path)
        if shell or re.match(rb"#!.*\b(ba|da|z)?sh\b", data):
            self.follow(data.decode(errors="replace"))

    def _make(self, folder: str, makefile: str, targets: list[str]) -> None:
        text = self._with_includes(folder, makefile)
        rules = re.findall(r"(?m)^(\w[\w ./-]*):(?!=)([^;\n]*);?(.*(?:\n\t.*)*)", text)
        for target in targets or [names.split()[0] for names, _, _ in rules[:1]]:
            for needs, recipe in (rule[1:] for rule in rules if target in rule[0].split()):
                for need in needs.split():
                    self.follow(shlex.join(["make", "-f", makefile, need]), folder)
                self.follow(re.sub(r"(?m)^[\t ]*[@+-]*", "", recipe), folder)

    def _with_includes(self, folder: str, makefile: str) -> str:
        """Its text and that of all that it includes, with plain variables filled in."""
        text, seen, pending = "", set[str](), [makefile]
        while pending and len(seen) < 100:
            if (path := _join(folder, pending.pop(0))) not in seen:
                seen.add(path)
                text += self.read(path).decode(errors="replace").replace("\\\n", " ") + "\n"
                lines = re.findall(r"(?m)^ *[-s]?include +([^#\n]*)", _expanded(text))
                pending += re.findall(
                    r"[^\s()]+", re.sub(r"\$\((wildcard|sort) |\$\w+/", "", " ".join(lines))
                )
        self.files |= seen
        return _expanded(text)

    def _npm(self, folder: str, names: list[str]) -> None:
        scripts = manifests.npm_scripts(self.read(_join(folder, "package.json")))
        for name in (prefix + name for name in names for prefix in ("pre", "", "post")):
            self.npm.add(name)
            self.follow(str(scripts.get(name, "")), folder)


def _expanded(makefile: str) -> str:
    variables = dict(re.findall(r"(?m)^(\w+) *[:?]?= *(.*)", makefile))
    return re.sub(r"\$[({](\w+)[)}]", lambda use: variables.get(use[1], f"${use[1]}"), makefile)


def run_by(commands: Iterable[str], tree: Callable[[str], Blob | None]) -> Scripts:
    scripts = Scripts(tree)
    for command in commands:
        scripts.follow(command)
    return scripts


def _simple_commands(script: str) -> Iterator[list[str]]:
    """Lenient on purpose: a quote left open must not hide the commands around it."""
    words: list[str] = []
    tokens = re.findall(r"""#.*|[;&|()\n]|(?:[^\s;&|()'"]|'[^']*'|"[^"]*")+""", script.replace("\\\n", " "))
    for previous, token in pairwise(("", *tokens, ";")):
        if token[0] in "#;&|()\n":
            if words:
                yield words
            words = []
        elif not words and previous in _LAUNCHER_OPTIONS:
            continue
        elif words or not _PRELUDE.fullmatch(token):
            word = re.sub(r"""'([^']*)'|"([^"]*)\"""", r"\1\2", token)
            words += word.split("=", 1) if word.startswith("--") else [word]


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, re.sub(r"^\$\{?PWD\}?/", "", path)))
