"""`.teamrc`: its keys, their defaults, and errors that name the key and the remedy."""

import difflib
import re
import sys
import tomllib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from teamgate.errors import ConfigError
from teamgate.hosts import Host, lines_to_add
from teamgate_gates import built_in

FILE = ".teamrc"
CLONE_FILE = "teamgate.toml"
MAX_BYTES = 1_000_000
VENDORS = ("claude", "codex", "gemini")
DEFAULT_TEAM, LARGE_TEAM, MAX_TEAM = 4, 5, 8
USUAL_BACKEND: Literal["bubblewrap", "srt"] = "srt" if sys.platform == "darwin" else "bubblewrap"
Lowered = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Listed = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Strings = Annotated[tuple[str, ...], Listed]


def _inside_checkout(path: str) -> str:
    if ".." in path.split("/") or not path.strip("/."):
        raise ValueError(f"{path!r} does not name something inside the checkout; give a path from its root")
    return path


def _relative(path: str) -> str:
    if path.startswith("/"):
        raise ValueError(f"{path!r} is absolute; give a path from the checkout's root")
    return path and _inside_checkout(path)


def _inheritable(text: str) -> str:
    if not re.fullmatch("hooks|mcp(:.+)?", text):
        raise ValueError(f'{text!r} cannot be inherited; write "hooks", "mcp", or "mcp:NAME" for one server')
    return text


def _host(text: str) -> str:
    Host.parse(text)
    return text.lower()


Paths = Annotated[tuple[Annotated[str, AfterValidator(_inside_checkout)], ...], Listed]
Inheritable = Annotated[str, AfterValidator(_inheritable)]
Port = Annotated[int, Field(ge=1, le=65535)]
Name = Annotated[str, Field(pattern=r"^\w[\w .+-]{0,63}$")]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        lowered = {key.lower(): value for key, value in table.items()}
        if len(lowered) < len(table):
            raise ValueError("a key is given twice, in different letter case; keep one")
        for key in sorted(lowered.keys() - cls.model_fields.keys()):
            raise ValueError(f"unknown key {key!r}; {cls._hint(key)}")
        return lowered

    @classmethod
    def _hint(cls, key: str) -> str:
        if key in Config.model_fields and cls is not Config:
            return "it is a top-level key, so move it above the first [table]"
        nearest = difflib.get_close_matches(key, cls.model_fields, n=1)
        return (
            f"did you mean {nearest[0]!r}?" if nearest else f"the keys here are {', '.join(cls.model_fields)}"
        )


class Team(Table):
    size: Annotated[int, Field(ge=1, le=MAX_TEAM, strict=True)] = (
        DEFAULT_TEAM  # most turns in progress at once
    )
    rounds: PositiveInt = 5  # turns a task gets before it is blocked
    fresh_after: PositiveInt = 3  # later rounds go to a fresh teammate
    teammate: str = ""  # these three name an agent; empty means the first
    lead: str = ""
    skeptic: str = ""
    exceptions: Annotated[Literal["judges", "person"], Lowered] = "judges"  # who lifts `test` and `guarded`
    lookahead: bool = False  # start a task on a dependency that is still being judged
    context: NonNegativeInt = 120_000  # tokens past which a chain's next task starts a new conversation
    orientation: NonNegativeInt = 2_000  # tokens of code map in a prompt


class McpServer(Table):
    command: str = ""
    args: Strings = ()
    env: dict[str, str] = {}
    url: str = ""  # in place of a command
    headers: dict[str, str] = {}

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give it either a `command` or a `url`")
        return self


class Agent(Table):
    kind: Annotated[Literal["claude", "codex", "gemini", "acp", "command"], Lowered]
    command: Strings = ()  # the program and its arguments; claude, codex and gemini are found on PATH
    model: str = ""
    timeout: PositiveFloat = 1800  # seconds per call
    env: Strings = ()  # more variables that this agent alone gets, such as its key
    mcp: dict[str, McpServer] = {}
    login: Strings = ()  # files under HOME of which it gets a copy
    inherit: Annotated[tuple[Inheritable, ...], Listed] = ()  # what runs code, of its CLI's own set-up
    from_repository: dict[str, Any] = {}  # teamgate fills it in, so that a change to it needs accepting too

    @property
    def vendor(self) -> str:
        """Whose login and settings it gets. An ACP program tells by its name, as in `codex-acp`."""
        name = re.split("[-.]", self.command[0].rpartition("/")[2])[0] if self.kind == "acp" else self.kind
        return name if name in VENDORS else ""

    def inherits_server(self, name: str) -> bool:
        return "mcp" in self.inherit or f"mcp:{name}" in self.inherit

    @model_validator(mode="after")
    def _has_program(self) -> Self:
        if self.kind in ("acp", "command") and not self.command:
            raise ValueError(f'kind "{self.kind}" needs a program: add command = ["./my-agent"]')
        return self


class Role(Table):
    prompt: str = ""
    tools: Strings = ()  # of Claude Code's, the only ones that it may use
    agent: str = ""
    model: str = ""


class Gate(Table):
    name: Name
    run: Annotated[str, Field(pattern=r"^\s*[^\s\x00][^\x00]*$")]  # by sh -c, at the root of the checkout
    timeout: PositiveFloat = 900
    stage: Annotated[Literal["task", "final"], Lowered] = "task"  # task gates run at the end too
    network: bool = True
    exclusive: bool = False
    junit: Annotated[str, AfterValidator(_relative)] = ""  # its reports, to be judged test by test
    list_tests: bool = True  # have a known runner list what it ran, and compare that with before
    evidence: bool | None = None  # run it on other trees too, for flags; None: if it runs tests


class Review(Table):
    name: Name
    agent: str = ""
    model: str = ""
    stage: Annotated[Literal["task", "final", "both"], Lowered] = "task"
    paths: Strings = ()  # only changes that touch one of these get this review
    prompt: str = ""  # what to look for; code, security, ux and docs have their own
    advisory: bool | None = None  # its findings stop nothing; the default for docs
    keep_context: bool = False  # one standing reviewer for the whole run

    @property
    def required(self) -> bool:
        return self.name != "docs" if self.advisory is None else not self.advisory


class Limits(Table):
    gates: PositiveInt = 2  # gate commands at once
    agents: PositiveInt = 8  # agent calls at once, over all runs
    usd_per_day: PositiveFloat | None = None  # over all runs, in the last 24 hours
    usd: PositiveFloat | None = None  # these three are per run; reaching one pauses it
    tokens: PositiveInt | None = None
    hours: PositiveFloat | None = None


class Ship(Table):
    push: bool = False
    pull_request: bool = False
    remote: Annotated[str, Field(pattern=r"^[^-]")] = "origin"
    forge: Annotated[Literal["", "github", "gitlab", "gitea"], Lowered] = ""  # empty: told from the remote
    api: str = ""  # the forge's API address, where the remote's does not give it
    into: str = ""  # the pull request's target; empty: the branch the plan was committed on

    @model_validator(mode="after")
    def _pushes_first(self) -> Self:
        if self.pull_request and not self.push:
            raise ValueError("a pull request needs the branch on the remote: set push = true as well")
        return self


class Sandbox(Table):
    enabled: bool = True
    backend: Annotated[Literal["bubblewrap", "srt"], Lowered] = USUAL_BACKEND
    hosts: Annotated[tuple[Annotated[str, AfterValidator(_host)], ...], Listed] = ()  # more to reach
    ports: Annotated[tuple[Port, ...], Field(max_length=100)] = ()  # of the user's localhost, to forward in
    open_localhost: bool = (
        False  # macOS has no loopback to give: a process may use all of the user's, or none
    )
    tmp_mb: PositiveInt = 2048  # of temporary files, which are in memory
    memory_mb: PositiveInt | None = None  # None: three quarters of the machine's
    processes: PositiveInt = 8192  # and threads
    read: Strings = ()  # more paths to see
    write: Strings = ()  # more paths to write
    share: Paths = (
        ".venv",
        "node_modules",
    )  # ignored paths of the user's checkout that each checkout gets a copy of
    cache: Paths = ()  # ignored folders that a checkout keeps between uses
    env: Strings = ()  # more variables to pass

    def refusal(self, refused: Iterable[str]) -> str:
        """What was refused, and what to add. Empty if all of it is named by now."""
        lacking = [each for each in refused if lines_to_add([each], self.hosts, self.ports)]
        lines = " and ".join(f"`{line}`" for line in lines_to_add(lacking, self.hosts, self.ports).values())
        remedy = f"to allow that, put {lines} under [sandbox] in .teamrc, and commit it"
        return f"the sandbox refused {', '.join(lacking)}; {remedy}" if lacking else ""


class Workers(Table):
    scheduler: str = ""  # tls://host:port of the scheduler that gate commands go to; empty: run them here
    keys: str = ""  # the folder with the certificates; empty: ~/.config/teamgate/keys
    wait: PositiveFloat = 60  # seconds without a scheduler or a worker, after which a gate is an error

    @staticmethod
    def explicit(address: str) -> None:
        """Given a wildcard, Dask would find its own address by way of a public one."""
        found = re.fullmatch(r"tls://([\w.-]+|\[[\da-fA-F:]+\]):([1-9]\d{0,4})", address)
        if not found or not found[1].strip("0.:[]") or int(found[2]) > 65535:
            raise ValueError(f"the scheduler {address!r} should be tls://HOST:PORT, and not a wildcard")

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.scheduler:
            self.explicit(self.scheduler)
        if self.keys and not self.keys.startswith(("/", "~/")):
            raise ValueError("keys should start with / or ~/, and lie outside the repository")
        return self


class Trusted(Table):
    """The keys that decide what runs on the user's machine and what leaves it. A commit cannot set them."""

    # No defaults, so that a record which lacks a key accepts nothing.
    watch: Strings
    authors: Strings
    notify: str
    agents: dict[str, Agent]
    sandbox: Sandbox
    ship: Ship
    workers: Workers

    @property
    def variables(self) -> list[str]:
        """Those that are passed to agents or gates."""
        return [*self.sandbox.env, *(name for agent in self.agents.values() for name in agent.env)]

    def differences(self, config: "Config") -> list[str]:
        is_reordered = list(self.agents) != list(config.agents)  # the first is the default
        return [
            key for key, value in self if value != getattr(config, key) or (key == "agents" and is_reordered)
        ]


class Config(Table):
    watch: Strings = ()  # branches, globs allowed; empty means the default branch
    plans: Strings = ("plans/*.md", "plans/*.toml")
    authors: Strings = ()  # whose plans start, besides the user's own
    setup: str = ""  # run in a checkout before agents and gates use it
    protected: Paths = ()  # paths that no task may change
    append_only: Paths | None = None  # anyone may add lines; None: changelogs at the root, and merge=union
    allow_secrets: Paths = ()  # paths that may hold what looks like a secret, such as test certificates
    subject: str = "{title}"  # of a landed commit; {plan} and {id} work too
    notify: str = ""  # a command, run when a run ends or pauses
    team: Team = Field(default_factory=Team)
    agents: dict[str, Agent] = {}
    roles: dict[str, Role] = {}
    gate: tuple[Gate, ...] = ()
    review: tuple[Review, ...] = Field(
        default_factory=lambda: (Review(name="code", stage="both"), Review(name="security", stage="final"))
    )
    limits: Limits = Field(default_factory=Limits)
    ship: Ship = Field(default_factory=Ship)
    sandbox: Sandbox = Field(default_factory=Sandbox)
    workers: Workers = Field(default_factory=Workers)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if not self.agents:
            raise ValueError(
                'no agent is set up: add [agents.main] with kind = "claude", or run `teamgate init`'
            )
        uses = {f"team.{role}": getattr(self.team, role) for role in ("teammate", "lead", "skeptic")}
        uses |= {f"review {review.name!r}": review.agent for review in self.review}
        uses |= {f"roles.{name}": role.agent for name, role in self.roles.items()}
        for place, agent in uses.items():
            if agent and agent not in self.agents:
                raise ValueError(f"{place} names the agent {agent!r}; use one of {', '.join(self.agents)}")
        gates = [
            *built_in.SINCE_FORMAT,
            built_in.VERIFY,
            built_in.BENCHMARK,
            *(gate.name.lower() for gate in self.gate),
        ]
        for table, names in (("gate", gates), ("review", [review.name for review in self.review])):
            for name in (name for name in names if names.count(name) > 1):
                raise ValueError(f"the {table} name {name!r} is already taken; give each [[{table}]] its own")
        if self.review and not any(review.required for review in self.review):
            raise ValueError('every [[review]] is advisory, so none would judge; add one with name = "code"')
        for field in set(re.findall(r"\{(\w+)\}", self.subject)) - {"title", "plan", "id"}:
            raise ValueError(f"subject has {{{field}}}; it can use {{title}}, {{plan}} and {{id}}")
        return self

    @property
    def default_review(self) -> Review:
        """For a change that no required review covers."""
        own = next((each for each in self.review if each.name == "code"), Review(name="code"))
        name = "code" if own.required else "default"
        return own.model_copy(update={"name": name, "stage": "task", "paths": (), "advisory": False})

    def agent_name(self, wanted: str) -> str:
        return wanted or next(iter(self.agents))

    def role(self, name: str) -> Role | None:
        return next((role for key, role in reversed(self.roles.items()) if key.lower() == name.lower()), None)

    def trusted(self) -> Trusted:
        return Trusted.model_construct(**{key: getattr(self, key) for key in Trusted.model_fields})


def parse(data: bytes, source: str) -> dict[str, Any]:
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{source}: larger than {MAX_BYTES:,} bytes; is this the right file?")
    try:
        table = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ConfigError(f"{source}: not UTF-8 text; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{source}: {error}; mend the TOML there") from error
    return table


def validate(table: Mapping[str, Any], source: str = FILE) -> Config:
    try:
        return Config.model_validate(table)
    except ValidationError as error:
        lines = (_describe(source, each["loc"], each["type"], each["msg"]) for each in error.errors())
        raise ConfigError("\n".join(lines)) from error


def load(data: bytes, clone_data: bytes = b"") -> Config:
    """The repository's file, overridden by this clone's."""
    source = f"{FILE} or .git/{CLONE_FILE}" if clone_data else FILE
    return validate(_overlay(parse(data, FILE), parse(clone_data, f".git/{CLONE_FILE}")), source)


def _overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged, spelling = dict(under), {key.lower(): key for key in under}
    for given, value in over.items():
        key = spelling.get(given.lower(), given)
        both_tables = isinstance(value, dict) and isinstance(under.get(key), dict)
        merged[key] = _overlay(under[key], value) if both_tables else value
    return merged


def _describe(source: str, location: tuple[int | str, ...], kind: str, message: str) -> str:
    key = "".join(f" #{part + 1}" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    if kind == "missing":
        message = "this key is required; add it"
    elif kind == "tuple_type":
        message = (
            f"should be written [[{key}]], once for each" if key in ("gate", "review") else "should be a list"
        )
    elif kind == "string_pattern_mismatch":
        message = (
            "use up to 64 letters, digits, spaces and . + -"
            if key.endswith("name")
            else "give a proper value"
        )
    elif kind == "model_type":
        message = "should be a table of keys, as in .teamrc.example"
    return ": ".join(filter(None, (source, key, message.removeprefix("Value error, "))))
