import pytest

from teamgate.checkouts.editable import imports_checkout

PACKAGES = "lib/python3.11/site-packages"


@pytest.fixture
def project(tmp_path):
    return tmp_path / "my-app"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("app.pth", "{project}/src\n"),
        ("app.pth", "../../../../src\n"),
        ("__editable___app_finder.py", "MAPPING = {{'app': '{project}/app'}}"),
        ("app.egg-link", "{project}\n."),
    ],
)
def test_an_editable_install_on_path_or_in_the_command(project, write, monkeypatch, file, text):
    write(project / ".venv" / PACKAGES / file, text.format(project=project))
    assert imports_checkout(project, "pytest") is None
    assert imports_checkout(project, ".venv/bin/pytest") is None
    assert file in imports_checkout(project, f"{project}/.venv/bin/pytest -q")
    monkeypatch.setenv("PATH", f"{project}/.venv/bin")
    assert imports_checkout(project, "make test") is None, "the gate gets the tree's copy"
    write(project.with_name("env") / PACKAGES / "app.pth", f"{project}/src\n")
    monkeypatch.setenv("PATH", f"{project.with_name('env')}/bin")
    assert "`setup`" in imports_checkout(project, "make test")


def test_an_install_of_something_else_is_fine(project, write, monkeypatch):
    write(project / ".venv" / PACKAGES / "other.pth", f"{project}-two/src\n./bundled.egg\nimport os\n")
    monkeypatch.setenv("PATH", f"{project}/.venv/bin")
    assert imports_checkout(project, "pytest") is None


def test_only_the_chosen_pyenv_version_counts(project, write, own_home, monkeypatch):
    write(own_home / ".pyenv/versions/3.11.7" / PACKAGES / "app.pth", f"{project}\n")
    monkeypatch.setenv("PATH", f"{own_home}/.pyenv/shims")
    write(own_home / ".pyenv/version", "3.12\n")
    assert imports_checkout(project, "pytest") is None
    write(project / ".python-version", "3.11\n")
    assert imports_checkout(project, "pytest")


def test_search_paths(project, monkeypatch):
    monkeypatch.setenv("PWD", str(project))
    assert imports_checkout(project, "PYTHONPATH=$PWD/src:lib pytest") is None
    assert "NODE_PATH" in imports_checkout(project, f"NODE_PATH=lib:{project}/src node test.js")
    monkeypatch.setenv("PYTHONPATH", f"/elsewhere:{project}/src")
    assert "PYTHONPATH" in imports_checkout(project, "pytest", passed=["PYTHONPATH"])
    assert imports_checkout(project, "pytest", passed=[]) is None
