import subprocess
from dataclasses import replace


def test_only_allowed_variables_pass(any_box, sh, monkeypatch):
    passed = {"LC_TIME": "C", "TZ": "UTC", "https_proxy": "http://proxy.invalid", "DATABASE": "db"}
    withheld = ("GITHUB_TOKEN", "GIT_DIR", "SSH_AUTH_SOCK", "PYTHONPATH", "CARGO_REGISTRY_TOKEN")
    private = dict.fromkeys(withheld, "PRIVATE") | {"PIP_INDEX_URL": "https://me:PRIVATE@index.invalid"}
    for name, value in (passed | private).items():
        monkeypatch.setenv(name, value)
    named = any_box.sandbox.model_copy(update={"env": ("DATABASE", "GIT_DIR", "SSH_AUTH_SOCK", "UNSET")})
    tail = sh(replace(any_box, sandbox=named), "env").tail
    seen = dict(line.split("=", 1) for line in tail.splitlines())
    passed |= {"https_proxy": "http://127.0.0.1:61080"} if any_box.backend.confines else {}
    assert seen.items() >= (passed | {"TERM": "dumb", "HOME": str(any_box.seen_home)}).items()
    assert "PRIVATE" not in tail


def test_git_finds_no_repository_above_the_tree(open_box, sh, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    assert "not a git repository" in sh(open_box, "git status").tail


def test_a_certificate_bundle_under_home_is_readable(any_box, sh, write, own_home, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(write(own_home / "company/ca.pem", "bundle")))
    assert sh(any_box, "cat $SSL_CERT_FILE").tail == "bundle"


def test_index_settings_come_without_credentials(any_box, sh, write, own_home):
    write(own_home / ".npmrc", "@me:registry=https://index.invalid\n//index.invalid/:_authToken=PRIVATE\n")
    write(own_home / ".config/pip/pip.conf", "timeout = 5\n")
    write(own_home / ".config/uv/uv.toml", 'index-url = "https://me:PRIVATE@index.invalid"\n')
    done = sh(any_box, "cd; cat .npmrc .config/pip/pip.conf .config/uv/uv.toml 2>/dev/null")
    assert done.tail == "@me:registry=https://index.invalid\ntimeout = 5\n"


def test_cargo_gets_its_own_copy_of_the_locked_crates(any_box, sh, write, own_home):
    wanted = ["cache/r/itoa-1.0.1.crate", "index/r/.cache/it/oa/itoa", "index/r/config.json"]
    for name in (*wanted, "cache/r/other-1.0.0.crate"):
        write(own_home / ".cargo/registry" / name, "theirs")
    write(
        any_box.tree / "Cargo.lock", '[[package]]\nname = "itoa"\nversion = "1.0.1"\nsource = "registry+r"\n'
    )
    done = sh(any_box, f"cd ~/.cargo/registry; echo ours >{wanted[0]}; find * -type f | sort")
    assert done.tail.split() == wanted
    assert (own_home / ".cargo/registry" / wanted[0]).read_text() == "theirs"
