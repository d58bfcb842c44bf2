"""The git directory that a teammate or a gate sees. It borrows the history and owns nothing else.

All in it is the teammate's to forge, so it is read as data and git never runs with its config.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from teamgate.checkouts.checkout import Checkout
from teamgate.files import Trash, remove, write_whole
from teamgate.git import command
from teamgate.git.history import History, tags
from teamgate.git.repo import HEADS
from teamgate.sandbox.base import Backend, GitAccess

IMPORT_PATIENCE = 600  # seconds
LARGEST_IMPORT = 100_000_000  # bytes, packed; what is imported stays in the repository even if it is rejected
MOST_REFS = 100
_CARRIED_OVER = re.compile(r"filter\..+|merge\..+\.driver|core\.(autocrlf|eol|symlinks|filemode|ignorecase)")
_ALTERNATES = "objects/info/alternates"
_ID = re.compile(r"[0-9a-f]{40}")


class PrivateGit:
    def __init__(
        self,
        checkout: Checkout,
        backend: Backend,
        history: History | None,
        base: str,
        source: str | None,
        trash: Trash,
    ) -> None:
        """With no `history`, it borrows the real objects. With `source`, it has that branch and the tags."""
        self._trash = trash
        self._history, self.base, self._source = history, base, source
        self.checkout, self.repo = checkout, checkout.repo
        self.path, self.pointer = checkout.folder / "git", checkout.tree / ".git"
        self.access = GitAccess(self.path, history.folder(base) if history else self.repo.git_dir)
        self._seen_path, self._seen_objects = backend.seen_git(self.access)

    def create(self, head: str, branch: str = "", merging: str = "", stages: Sequence[str] = ()) -> None:
        """Start afresh at `head`, with the checkout's index. `merging` leaves a merge in progress."""
        self.provide(head, merging)
        draft = self.path.with_suffix(".new")
        files = {
            "HEAD": f"ref: {HEADS}{branch}" if branch else head,
            "config": self._config(),
            _ALTERNATES: str(self._seen_objects),
            **({"packed-refs": refs} if (refs := self._refs()) else {}),
            **({HEADS + branch: head} if branch else {}),
            **({"MERGE_HEAD": merging, "MERGE_MSG": "Merge what has landed"} if merging else {}),
        }
        remove(draft)
        (draft / "refs").mkdir(parents=True)
        for name, data in (
            {name: os.fsencode(text + "\n") for name, text in files.items()} | self._rules()
        ).items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(data)
        shutil.copy2(self.checkout.index, draft / "index")
        if stages:
            cleared = {f"0 {'0' * 40}\t{stage.partition(chr(9))[2]}" for stage in stages}
            entries = command.joined([*cleared, *stages])
            self.checkout.git("update-index", "-z", "--index-info", stdin=entries, index=draft / "index")
        # By renames, so that a crash leaves a whole directory or none.
        self._trash.put(self.path)
        draft.rename(self.path)
        self._write_pointer()

    def move_head(self, head: str) -> None:
        """Quicker than `create`, for a directory that no process could write since it was made."""
        self.provide(head)
        for name in ("HEAD", "index"):  # ext4 waits for the disk when a file is overwritten
            (self.path / name).unlink(missing_ok=True)
        (self.path / "HEAD").write_text(f"{head}\n")
        shutil.copy2(self.checkout.index, self.path / "index")

    def _refs(self) -> str:
        """The branch is shown at the base, so that `git diff main` gives the run's own work."""
        if not self.base or self._source is None:
            return ""
        branches = {
            f"{folder}{self._source}": self.base for folder in (HEADS, "refs/remotes/origin/") if self._source
        }
        return "\n".join(f"{id} {name}" for name, id in (branches | tags(self.repo, self.base)).items())

    def provide(self, *commits: str) -> None:
        if self._history:
            self._history.provide(self.base, *filter(None, commits))

    @property
    def exists(self) -> bool:
        return self.ref("HEAD") is not None

    def point(self) -> None:
        """Name this directory and the borrowed objects by the paths at which a process would now see them."""
        if self._read(_ALTERNATES) != (wanted := f"{self._seen_objects}\n"):
            if not (self.path / _ALTERNATES).parent.resolve().is_relative_to(self.path.resolve()):
                return  # the teammate put a link in the way
            write_whole(self.path / _ALTERNATES, os.fsencode(wanted))
            self._write_pointer()

    def _write_pointer(self) -> None:
        """The file is never absent for a moment, as its absence means that the checkout was deleted."""
        wanted = b"gitdir: " + os.fsencode(self._seen_path) + b"\n"
        if self.pointer.is_dir():
            remove(self.pointer)
        is_plain = (
            self.pointer.is_file()
            and not self.pointer.is_symlink()
            and self.pointer.stat().st_size == len(wanted)
        )
        if not (is_plain and self.pointer.read_bytes() == wanted):
            write_whole(self.pointer, wanted, self.checkout.folder)

    def _config(self) -> str:
        name, email = self.repo.identity
        settings = {key: value for key, value in self.repo.settings.items() if _CARRIED_OVER.fullmatch(key)}
        settings |= {"core.bare": "false", "user.name": name, "user.email": email, "gc.auto": "0"}
        settings |= {"maintenance.auto": "false", "core.editor": "true", "core.fsync": "none"}
        lines = []
        for key, value in settings.items():
            section, _, rest = key.partition(".")
            subsection, _, variable = rest.rpartition(".")
            heading = f"{section} {_quoted(subsection)}" if subsection else section
            lines.append(f"[{heading}]\n{variable} = {_quoted(value)}")
        return "\n".join(lines)

    def _rules(self) -> dict[str, bytes]:
        """What git would ignore or treat specially in the user's checkout, it does here too."""
        real, user = self.repo.git_dir, Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config") / "git"
        sources: dict[str, list[Path | str]] = {
            "shallow": [real / "shallow"],
            "info/exclude": [
                self.repo.settings.get("core.excludesfile", user / "ignore"),
                real / "info/exclude",
            ],
            "info/attributes": [real / "info/attributes"],
        }
        found = {name: [Path(each).expanduser() for each in paths] for name, paths in sources.items()}
        texts = {
            name: [path.read_bytes() for path in paths if path.is_file()] for name, paths in found.items()
        }
        return {name: b"\n".join(parts) for name, parts in texts.items() if parts}

    def ref(self, name: str) -> str | None:
        value = self._read(name).strip()
        if name == "HEAD" and value.startswith("ref: refs/"):
            return self.ref(value.removeprefix("ref: "))
        if not value and (
            packed := re.search(rf"^(\w+) {re.escape(name)}$", self._read("packed-refs"), re.M)
        ):
            value = packed[1]
        return value if _ID.fullmatch(value) else None

    def other_tips(self) -> set[str]:
        """Of its stash and of every branch, as a teammate may have left work on one."""
        loose = (
            str(path.relative_to(self.path)) for path in islice(self.path.glob("refs/heads/**/*"), MOST_REFS)
        )
        packed = re.findall(r" (refs/heads/.+)", self._read("packed-refs"))[:MOST_REFS]
        return {tip for name in ("refs/stash", *loose, *packed) if (tip := self.ref(name))}

    def _read(self, name: str) -> str:
        path = self.path / name
        if not self._is_own_file(path) or path.stat().st_size > 1_000_000:
            return ""
        try:
            return os.fsdecode(path.read_bytes())
        except OSError:  # the teammate's git is replacing it
            return ""

    def _is_own_file(self, path: Path) -> bool:
        return "\0" not in str(path) and path.is_file() and path.resolve().is_relative_to(self.path.resolve())

    def fetch(self, commit: str, known: str) -> None:
        """Copy `commit` and what it needs beyond `known` into the real repository, checking each object."""
        real = self.repo.git_dir
        borrowed = {
            "GIT_DIR": str(real),
            "GIT_OBJECT_DIRECTORY": str(self.path / "objects"),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": _quoted(str(real / "objects")),
        }
        pack = ("-c", "core.commitGraph=false", "pack-objects", "-q", "--revs", "--stdout", "--window=0")
        wanted = f"{commit}\n^{known}\n".encode()
        with command.start(
            "unpack-objects",
            "-q",
            "--strict",
            f"--max-input-size={LARGEST_IMPORT}",
            cwd=real,
            env={"GIT_DIR": str(real)},
        ) as unpack:
            with command.start(*pack, cwd=real, env=borrowed, stdout=unpack.stdin) as packing:
                command.finish(packing, wanted, timeout=IMPORT_PATIENCE)
            command.finish(unpack)
        self._fetch_large_files()

    def _fetch_large_files(self) -> None:
        for source in self.path.glob("lfs/objects/*/*/*"):
            name = source.name
            target = self.repo.git_dir / "lfs/objects" / name[:2] / name[2:4] / name
            if self._is_own_file(source) and not target.exists():
                data = source.read_bytes()
                if hashlib.sha256(data).hexdigest() == name:
                    write_whole(target, data)

    def unmerged(self) -> list[str]:
        if not self._is_own_file(self.path / "index"):
            return []
        try:
            listed = self.checkout.git("ls-files", "-z", "--unmerged", index=self.path / "index")
        except command.GitError:  # an index that cannot be read proves nothing resolved
            return ["(the index)"] if self.ref("MERGE_HEAD") else []
        return list(dict.fromkeys(line.partition("\t")[2] for line in command.fields(listed)))

    def clear_locks(self) -> None:
        """A turn that was killed may have left them, and nothing runs here now."""
        for folder, _, names in os.walk(self.path):
            for name in names:
                if name.endswith(".lock"):
                    Path(folder, name).unlink()


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
