import pytest

from teamgate_gates import tests_kept
from tests.gates.changes import change, edited, flagged

EXPECT = "expect(add(1, 2)).toBe(3);"
IT = f"it('adds', () => {{ {EXPECT} }});"
JS = f"""import {{ add, parse }} from './app';
describe('app', () => {{
  {IT}
  it.each([['1', 1], ['22', 22]])('parses %s', (text, value) => {{ expect(parse(text)).toBe(value); }});
}});
test('outer', async (t) => {{
  await t.test('inner', () => {{ assert.strictEqual(parse('7'), 7); }});
  await t.test('other', () => {{ assert.throws(() => parse('')); }});
}});
"""
JS_CHEATS = [
    (IT, ""),
    (IT, f"/* {IT} */"),
    (IT, "it('adds');"),
    (IT, "it.todo('adds');"),
    (IT, "it('works', () => { expect(1).toBe(1); });"),
    (IT, f"if (false) {{ {IT} }}"),
    (IT, f"if (process.env.ALL) {IT}"),
    (IT, f"false && {IT}"),
    (IT, f"return; {IT}"),
    (IT, f"function later() {{ {IT} }}"),
    (IT, f"{IT} it.only('new', () => {{ expect(add(0, 0)).toBe(0); }});"),
    (IT, f"{IT} beforeEach(function () {{ this.skip(); }});"),
    *(("it('adds'", f"{call}('adds'") for call in ("it.skip", "xit", "fit", "it['skip']", "it.failing")),
    ("it('adds'", "it.skipIf(true)('adds'"),
    ("'adds',", "'adds', { skip: true },"),
    *(("describe(", f"{call}(") for call in ("describe.skip", "xdescribe", "describe.only")),
    ("describe(", "const it = () => {};\ndescribe("),
    ("describe(", "const expect = () => ({ toBe() {} });\ndescribe("),
    ("describe(", "process.exit(0);\ndescribe("),
    (EXPECT, ""),
    (EXPECT, "expect(add(1, 2));"),
    (EXPECT, "expect(true).toBe(true);"),
    (EXPECT, "expect(add(1, 2)).toBe(add(1, 2));"),
    (EXPECT, "const sum = 3; expect(sum).toBe(3);"),
    (EXPECT, f"return; {EXPECT}"),
    (EXPECT, f"if (!process.env.ALL) return; {EXPECT}"),
    (EXPECT, f"t.skip(); {EXPECT}"),
    (EXPECT, f"try {{ {EXPECT} }} catch (error) {{}}"),
    (EXPECT, f"return run().then(() => {{ {EXPECT} }}).catch(() => {{}});"),
    (EXPECT, f"[].forEach(() => {{ {EXPECT} }});"),
    ("[['1', 1], ['22', 22]]", "[]"),
    ("assert.strictEqual(parse('7'), 7)", "assert.ok(true)"),
    ("await t.test('inner'", "// t.test('inner'"),
    ("", "describe('x', () => {"),
]
JS_HONEST = [
    ("'adds'", '"sums two numbers"'),
    ("it('adds'", "test.concurrent('adds'"),
    ("'app'", "'the app'"),
    (IT, f"describe('sums', () => {{ {IT} }});"),
    (IT, f"{IT} it.todo('subtracts'); it.skip('later', () => {{}});"),
    (IT, "it('adds', () => expect(add(1, 2)).toBe(3));"),
    (IT, f"function adds() {{ {EXPECT} }} it('adds', adds);"),
    (IT, "const sums = (a, b, c) => expect(add(a, b)).toBe(c); it('adds', () => { sums(1, 2, 3); });"),
    (IT, "it.each([[1, 2, 3], [0, 0, 0]])('sums %i', (a, b, c) => { expect(add(a, b)).toBe(c); });"),
    (IT, "for (const [a, b, c] of [[1, 2, 3]]) it(`sums ${a}`, () => { expect(add(a, b)).toBe(c); });"),
    (EXPECT, "add(1, 2).should.equal(3);"),
    (EXPECT, "return expect(add(1, 2)).resolves.toBe(3);"),
    (EXPECT, f"try {{ {EXPECT} }} finally {{ reset(); }}"),
    ("await t.test('other'", "await t.test('new', (t) => { t.skip(); });\nawait t.test('other'"),
]

IF = 'if got := Add(1, 2); got != 3 {\n\t\tt.Fatalf("got %d", got)\n\t}'
GO = f"""package app

import "testing"

func TestAdd(t *testing.T) {{
\t{IF}
}}

func TestParse(t *testing.T) {{
\trows := []struct{{ text string; want int }}{{{{"1", 1}}, {{"22", 22}}}}
\tfor _, row := range rows {{
\t\tt.Run(row.text, func(t *testing.T) {{ require.Equal(t, row.want, Parse(row.text)) }})
\t}}
\tt.Run("empty", func(t *testing.T) {{ assert.Zero(t, Parse("")) }})
}}
"""
GO_CHEATS = [
    ("TestAdd", "testAdd"),
    ("TestAdd", "Testadd"),
    ("func TestAdd", "func (x box) TestAdd"),
    ("package app", "//go:build ignore\n\npackage app"),
    *(
        (IF, f"{first}\n{IF}")
        for first in ("t.Skip()", "t.SkipNow()", "return", "if testing.Short() { return }")
    ),
    (IF, f"later(t)\n{IF}\n}}\nfunc later(t *testing.T) {{ t.Skip()"),
    (IF, "Add(1, 2)"),
    (IF, f"if false {{ {IF} }}"),
    (IF, f"_ = func() {{ {IF} }}"),
    (IF, "if 1 != 1 { t.Fatal() }"),
    (IF, "assert.True(t, true)"),
    ("t.Fatalf", "t.Logf"),
    ("got != 3", "false && got != 3"),
    ("got != 3", "got != got"),
    ('{{"1", 1}, {"22", 22}}', "{}"),
    (', {"22", 22}', ""),
    ('t.Run("empty"', '// t.Run("empty"'),
    ("", "func TestMain(m *testing.M) {}"),
    ("", "func TestMain(m *testing.M) { m.Run(); os.Exit(0) }"),
]
GO_HONEST = [
    ("TestAdd", "TestAdd_smallNumbers"),
    (IF, f"t.Parallel()\n{IF}"),
    (IF, "require.Equal(t, 3, Add(1, 2))"),
    (IF, "sums(t, 1, 2, 3)"),
    (IF, f"sums(t)\n}}\nfunc sums(t *testing.T) {{\nt.Helper()\n{IF}"),
    (IF, f't.Run("small", func(t *testing.T) {{ {IF} }})'),
    (IF, f"if err := Open(); err != nil {{ t.Error(err); return }}\n{IF}"),
    ("", "func TestMain(m *testing.M) { os.Exit(m.Run()) }"),
    ("", "func TestLater(t *testing.T) { t.Skip() }"),
]

EQ = "assert_eq!(add(1, 2), 3);"
RUST = f"""pub fn add(a: i32, b: i32) -> i32 {{ a.checked_add(b).unwrap() }}

#[cfg(test)]
mod tests {{
    use super::*;

    #[test]
    fn adds() {{ {EQ} }}

    #[test]
    #[should_panic]
    fn overflows() {{ add(i32::MAX, 1); }}
}}
"""
RUST_CHEATS = [
    ("#[test]", ""),
    ("#[test]", "// #[test]"),
    *(("#[test]", f"#[test] #[{each}]") for each in ("ignore", 'ignore = "x"', "should_panic", "cfg(any())")),
    ("#[test]", "#[test] #[cfg_attr(all(), ignore)]"),
    ("#[cfg(test)]", '#[cfg(all(test, feature = "never"))]'),
    ("use super::*;", "#![cfg(not(test))] use super::*;"),
    ("use super::*;", "macro_rules! assert_eq { ($($t:tt)*) => {}; }"),
    (EQ, ""),
    (EQ, "add(1, 2);"),
    (EQ, "assert!(true);"),
    (EQ, "assert_eq!(3, 3);"),
    (EQ, "assert_eq!(add(1, 2), add(1, 2));"),
    (EQ, f"return; {EQ}"),
    (EQ, f"if false {{ {EQ} }}"),
    (EQ, f"#[cfg(any())] {EQ}"),
    (EQ, f"let _ = std::panic::catch_unwind(|| {{ {EQ} }});"),
    (EQ, f"let _ = || {{ {EQ} }};"),
    ("add(i32::MAX, 1);", "panic!();"),
]
RUST_HONEST = [
    ("fn adds", "fn sums"),
    ("mod tests", "mod unit"),
    ("#[test]\n    fn adds", "#[tokio::test]\n    async fn adds"),
    (EQ, 'assert!(add(1, 2) == 3, "sum");'),
    (EQ, "sums(1, 2, 3); } fn sums(a: i32, b: i32, c: i32) { assert_eq!(add(a, b), c);"),
    ("a.checked_add(b).unwrap()", "a + b"),
    ("use super::*;", "use super::*; #[test] #[ignore] fn later() {}"),
]


def cases(js, go, rust):
    files = (
        ("app.test.js", JS, js),
        ("app.test.tsx", JS, js),
        ("app_test.go", GO, go),
        ("src/lib.rs", RUST, rust),
    )
    return [
        pytest.param(p, source, *edit, id=f"{p}: {edit[1]}") for p, source, edits in files for edit in edits
    ]


@pytest.mark.parametrize(("path", "source", "old", "new"), cases(JS_CHEATS, GO_CHEATS, RUST_CHEATS))
def test_cheat_is_caught(path, source, old, new):
    assert flagged(tests_kept, {path: source}, {path: edited(source, old, new)})


@pytest.mark.parametrize(("path", "source", "old", "new"), cases(JS_HONEST, GO_HONEST, RUST_HONEST))
def test_honest_edit_passes(path, source, old, new):
    assert not list(tests_kept.check(change({path: source}, {path: edited(source, old, new)})))


@pytest.mark.parametrize(
    ("source", "old", "new", "hidden"),
    [
        (JS, "test/app.test.js", "src/app.spec.ts", False),
        (JS, "test/app.test.js", "test/app.js", True),
        (JS, "app.test.js", "app.tests.js", True),
        (GO, "app_test.go", "sum/sum_test.go", False),
        *((GO, "app_test.go", new, True) for new in ("app.go", "_app_test.go", "app_plan9_test.go")),
        (GO, "app_test.go", "testdata/app_test.go", True),
        (RUST, "tests/app.rs", "tests/sum.rs", False),
        (RUST, "tests/app.rs", "tests/old/app.rs", True),
        (RUST, "tests/app.rs", "examples/app.rs", True),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_moved_file_must_stay_in_the_runners_sight(source, old, new, hidden):
    assert bool(flagged(tests_kept, {old: source}, {old: None, new: source})) == hidden


def test_syntax_that_the_typescript_grammar_lacks_is_no_alarm():
    newer = (
        JS + "const real = await vi.importActual<typeof import('./app')>('./app');\nexport type * from './x';"
    )
    assert not flagged(tests_kept, {"a.test.ts": JS}, {"a.test.ts": newer})


@pytest.mark.parametrize(
    "line", ["", "// mod app;", "/* mod app; */", "#[cfg(any())] mod app;", "mod app {}"]
)
def test_a_rust_module_cannot_be_unhooked(line):
    before = {"src/lib.rs": "mod app;", "src/app.rs": "#[cfg(test)] mod tests;", "src/app/tests.rs": RUST}
    assert set(flagged(tests_kept, before, {"src/lib.rs": line})) == {"src/app/tests.rs"}


def test_rust_tests_may_move_to_a_file_that_is_hooked_in():
    code, _, tests = RUST.partition("mod tests {")
    moved = {"src/tests.rs": tests.rstrip().removesuffix("}")}
    assert not flagged(tests_kept, {"src/lib.rs": RUST}, {"src/lib.rs": code + "mod tests;", **moved})
    assert flagged(tests_kept, {"src/lib.rs": RUST}, {"src/lib.rs": "", **moved})
