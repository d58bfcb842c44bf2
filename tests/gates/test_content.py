import random
import string
from importlib.metadata import EntryPoint

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teamgate.prompts import symbols
from teamgate_gates import built_in, markers, registry, secret_rules, secrets
from tests.gates.changes import Link, change, flagged


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


TOKEN = "ghp" + "_" + noise(36)
BEGIN = "-----BEGIN RSA PRIVATE" + " KEY-----"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("{}  # gitleaks:allow pragma: allowlist secret", TOKEN),
        ("\0{}\0", TOKEN),
        ("id: {}", "AK" + "IA" + noise(16, string.ascii_uppercase + string.digits)),
        ("({}), é", "sk-" + "ant-oat01-" + noise(60)),
        ("<{}>", "sk_" + "live_" + noise(24)),
        ('api_key = "{}"', noise(32)),
        ("postgres://app:{}@db/app", noise(21) + "7"),
        (BEGIN + "\n{}\n", noise(64)),
    ],
    ids=range(8),
)
def test_a_secret_is_found_and_never_repeated(template, secret):
    text = template.format(secret)
    (finding,) = secrets.check(change({}, {"notes.txt": f"\n{text}"}))
    assert finding.line > 1
    assert secret not in finding.message + secrets.redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "ghp" + "_" + "x" * 36,
        "AK" + "IAIOSFODNN7EXAMPLE",
        'api_key = os.environ["API_KEY"]',
        "postgres://user:${PASSWORD}@db",
        f'"integrity": "sha512-{noise(86)}=="',
        f'cache_key = "{noise(64, "0123456789abcdef")}"',
        f'HEADER = "{BEGIN}"',
    ],
    ids=range(7),
)
def test_a_placeholder_or_hash_is_no_secret(text):
    assert not flagged(secrets, {}, {"a.py": text})
    assert secrets.redact(text) == text


def test_a_known_kind_of_token_is_found_even_where_guesses_are_not_made():
    assert flagged(secrets, {}, {"logo.svg": TOKEN, "tests/a.py": TOKEN}) == ["logo.svg", "tests/a.py"]


def test_an_alphabet_and_an_image_are_no_secrets():
    alphabet = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
    image = "iVBORw0KGgo" + noise(2000) + "/AK" + "IA" + noise(16, string.ascii_uppercase) + "/" + noise(999)
    edits = {"codec.js": f'const keyStr = "{alphabet}";', "plot.ipynb": f'{{"image/png": "{image}"}}'}
    assert not flagged(secrets, {}, edits)


def test_the_person_can_name_paths_that_may_hold_keys():
    edits = dict.fromkeys(("tests/certs/a.pem", "a.pem"), f"{BEGIN}\n{noise(64)}\n")
    assert flagged(secrets, {}, edits, allow_secrets=("tests/certs/",)) == ["a.pem"]


def test_moving_a_secret_does_not_add_it():
    assert not flagged(secrets, {"a": TOKEN}, {"a": None, "b": TOKEN})


def test_every_rule_compiles():
    assert len([secret_rules._compiled(rule["regex"]) for rule in secret_rules.load()[1]]) > 200


def test_only_added_conflict_markers_count():
    conflict = f"a\n{'<' * 7} HEAD\nb\n{'=' * 7}\nc\n{'>' * 7} theirs\n"
    assert [finding.line for finding in markers.check(change({}, {"a": conflict}))] == [2]
    assert not flagged(markers, {"a": conflict}, {"a": conflict + "d\n", "b.rst": "Heading\n=======\n"})


def test_a_huge_file_is_refused_with_the_limit():
    (finding,) = markers.check(change({}, {"a": bytes(markers.MAX_BYTES + 1)}))
    assert "5,000,000" in finding.message


@pytest.mark.parametrize("target", ["/etc", "../../x", "../.git/config", "link", "../up/..", "../out/x"])
def test_a_link_must_stay_inside(target):
    before = {"up": Link("."), "out": Link("..")}
    assert flagged(markers, before, {"a/link": Link(target), "a/fine": Link("../up/b")}) == ["a/link"]


def test_another_packages_gate_neither_goes_missing_nor_replaces_ours(monkeypatch):
    points = [EntryPoint(name, "absent:gate", registry.GROUP) for name in ("licence", "secrets")]
    monkeypatch.setattr(registry, "_points", lambda: points)
    gates = registry.gates.__wrapped__()
    assert gates["secrets"] is secrets.check
    assert len(gates) == len(built_in.SINCE_FORMAT) + 2
    with pytest.raises(ModuleNotFoundError):
        gates["licence"](change({}, {}))


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "A = 1\nclass B:\n    x = 2\n    @property\n    def c(self): pass\n"),
        ("a.ts", "export const A = 1;\nexport class B { c(): void {} }"),
        ("a.go", "package a\nconst A = 1\ntype B struct{}\nfunc (b B) c() {}"),
        ("a.rs", "const A: u8 = 1;\nstruct B;\nimpl B { fn c(&self) {} }"),
    ],
)
def test_definitions(path, source):
    assert [symbol.name for symbol in symbols.definitions(path, source.encode())] == ["A", "B", "c"]


def test_a_map_of_the_code_repeats_no_secret():
    (symbol,) = symbols.definitions("a.py", f'TOKEN = "{TOKEN}"'.encode())
    assert symbol.signature == 'TOKEN = "[redacted]"'


PATHS = ("test_a.py", "a.test.js", "a.test.ts", "a_test.go", "src/lib.rs", "package.json", "setup.cfg")
PIECES = """def test_a(): |class Test(|assert |it('a', () => {|expect(|func TestA(t *T) {
|#[test] fn a() {|mod a;|assert!(|try
|finally|except|return|raise |@|if |for |x|.|(|)|{|}|[|]|:|,|"|=|\n|    |\0"""
SOURCES = st.binary() | st.lists(st.sampled_from(PIECES.split("|"))).map(lambda each: "".join(each).encode())


@settings(max_examples=200)
@given(SOURCES, SOURCES)
def test_no_bytes_crash_a_gate(old, new):
    edit = change(
        dict.fromkeys(PATHS, old), dict.fromkeys(PATHS, old + new), commands=(repr(new), "npm test")
    )
    assert all(finding.message for gate in registry.gates().values() for finding in gate(edit))
    assert all(symbol.name for path in PATHS for symbol in symbols.definitions(path, new))


def test_deep_nesting_fails_closed():
    deep = f"def test_a():\n    assert {'f(' * 3000}{')' * 3000}\n"
    assert list(registry.gates()["tests-kept"](change({PATHS[0]: "def test_a(): f()"}, {PATHS[0]: deep})))


@pytest.mark.parametrize(
    ("path", "line", "stopped"),
    [
        (".env", "DB_PASSWORD=Autumn" + "1999!", True),
        ("api/.env.production", "export SMTP_PASS='hunter" + "22'\r", True),
        (".env", 'DB_PW_PROD="Devon my' + ' dog 77"', True),
        (".env", "SORT_KEY=name\nSSH_KEY=~/.ssh/id_ed25519\nTOKEN_TTL=3600\nBYPASS=always", False),
        (".env.example", "DB_PASSWORD=Autumn" + "1999!", False),
        (".env", "DB_PASSWORD=${FROM_VAULT}\nAPI_KEY=changeme\nHOST=db.internal", False),
    ],
)
def test_a_password_in_a_dotenv_file_is_a_secret(path, line, stopped):
    assert bool(flagged(secrets, {}, {path: f"{line}\n"})) == stopped


@pytest.mark.parametrize(
    ("edits", "stopped"),
    [
        ({"src/Cart.py": ""}, ["src/Cart.py"]),
        ({"SRC/tax.py": ""}, ["SRC"]),
        ({"src/Cart.py": "", "src/cart.py": None}, []),
        ({"old/b.py": ""}, []),
    ],
)
def test_two_paths_may_not_differ_only_in_letter_case(edits, stopped):
    assert flagged(markers, dict.fromkeys(["src/cart.py", "old/a", "Old/a"], ""), edits) == stopped
