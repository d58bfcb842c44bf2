import json

import pytest

from teamgate.checkouts import installed_copy


@pytest.fixture
def site(tmp_path):
    packages = tmp_path / "venv/lib/python3.11/site-packages"
    for path in (packages / "calc", packages / "other", tmp_path / "tree/src/calc"):
        path.mkdir(parents=True)
        (path / "__init__.py").touch()
    (packages / "calc-1.dist-info").mkdir()
    return packages


def use_tree(tmp_path, if_same):
    project = tmp_path / "project"
    return installed_copy.use_tree([tmp_path / "venv"], project, tmp_path / "tree", project, if_same=if_same)


@pytest.mark.parametrize("is_from_a_wheel", [True, False])
def test_the_copy_gives_way_to_the_tree(tmp_path, site, is_from_a_wheel):
    if is_from_a_wheel:
        (tmp_path / "tree/pyproject.toml").write_text('[project]\nname = "Calc"\n')
    else:
        (site / "calc-1.dist-info/direct_url.json").write_text(
            json.dumps({"url": (tmp_path / "project").as_uri()})
        )
    assert use_tree(tmp_path, if_same=False)
    assert not (site / "calc").exists() and (site / "other").exists()
    assert (site / "teamgate-calc.pth").read_text() == f"{tmp_path}/project/src\n"


def test_a_copy_with_built_files_stays_so_that_setup_makes_it_anew(tmp_path, site):
    (tmp_path / "tree/pyproject.toml").write_text('[project]\nname = "calc"\n')
    (site / "calc/fast.so").touch()
    assert not use_tree(tmp_path, if_same=True) and (site / "calc/fast.so").exists()


def test_another_projects_package_of_the_same_name_stays(tmp_path, site):
    assert use_tree(tmp_path, if_same=False) and (site / "calc").exists()
