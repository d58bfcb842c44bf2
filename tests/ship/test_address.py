import pytest

from teamgate.config import Ship
from teamgate.ship.forges.address import Address, locate
from teamgate.ship.push import ShipError


@pytest.mark.parametrize(
    ("url", "ship", "expected"),
    [
        ("https://me:pw@GitHub.com/o/r.git", {}, "github https://api.github.com o/r"),
        ("git@github.com:o/r", {}, "github https://api.github.com o/r"),
        ("ssh://git@ssh.github.com:443/o/r.git", {}, "github https://api.github.com o/r"),
        ("acme@acme.ghe.com:o/r.git", {}, "github https://api.acme.ghe.com o/r"),
        ("work:o/r.git", {"api": "https://api.github.com"}, "github https://api.github.com o/r"),
        ("https://github.corp.test:8443/o/r/", {}, "github https://github.corp.test:8443/api/v3 o/r"),
        ("git@gitlab.com:g/sub/r.git", {}, "gitlab https://gitlab.com/api/v4 g/sub/r"),
        ("ssh://git@gitlab.test:2222/g/r.git", {}, "gitlab https://gitlab.test/api/v4 g/r"),
        (
            "https://x.test/lab/g/s/r",
            {"api": "https://x.test/lab/api/v4/"},
            "gitlab https://x.test/lab/api/v4 g/s/r",
        ),
        ("git@x.test:lab/r", {"api": "https://x.test/lab/api/v4"}, "gitlab https://x.test/lab/api/v4 lab/r"),
        ("https://codeberg.org/o/r", {}, "gitea https://codeberg.org/api/v1 o/r"),
        ("http://x.test:3000/git/o/r.git", {"forge": "gitea"}, "gitea http://x.test:3000/git/api/v1 o/r"),
        ("git@[::1]:o/r.git", {"forge": "gitea"}, "gitea https://[::1]/api/v1 o/r"),
    ],
)
def test_the_forge_is_told_from_the_url(url, ship, expected):
    assert locate(url, Ship(**ship)) == Address(*expected.split())


@pytest.mark.parametrize(
    ("url", "ship"),
    [
        ("/srv/github/r.git", {}),
        ("/srv/r.git", {"forge": "gitea"}),
        ("https://me:hush@x.test/github/r", {}),
        ("git@github.com:o/r", {"api": "https://me:hush@x.test/api/v3"}),
    ],
)
def test_what_cannot_be_told_is_not_guessed(url, ship):
    with pytest.raises(ShipError, match=r"`forge`|ship\.api") as caught:
        locate(url, Ship(**ship))
    assert "hush" not in str(caught.value)


def test_a_host_that_only_starts_like_github_is_another_site():
    assert locate("https://github.com.x.test/o/r", Ship()).site == "https://github.com.x.test"
    assert locate("https://github.com/o/r", Ship()).site == "https://github.com"
