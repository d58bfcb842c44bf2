"""What a process can reach. Each test has a network of its own, with only the servers that it starts."""

import asyncio
import os
import socket
import ssl
import subprocess
import threading
from dataclasses import replace

import pytest

from teamgate import tls
from teamgate.sandbox.route import Route
from teamgate.sandbox.run import connected, execute
from tests.support.boxes import with_settings
from tests.support.own_network import fetch, web_server

pytestmark = pytest.mark.own_network


def test_the_users_server_answers_only_on_a_port_that_is_named(confined_box, sh):
    with web_server() as named, web_server() as other:
        box, urls = (
            with_settings(confined_box, ports=(named.port,)),
            [f"http://localhost:{each.port}" for each in (named, other)],
        )
        script = (
            fetch(*urls)
            + fetch(f"http://public.test:{named.port}", direct=True)
            + "export no_proxy= NO_PROXY=;"
        )
        done = sh(box, script + fetch(*urls))
        assert done.tail.split() == ["served", "none", "none", "served", "none"]
        assert done.refused == (f"localhost:{other.port}",) and not other.requests


def test_a_gate_without_network_reaches_nothing_that_is_named(confined_box, sh):
    with web_server(port=80) as server:
        box = replace(with_settings(confined_box, ports=(80,), hosts=("public.test",)), network=False)
        sh(box, fetch("http://localhost", "http://public.test"))
        assert not server.requests


def test_two_sandboxes_listen_on_one_port(box):
    listen = "python3 -c \"import socket, os; s = socket.create_server(('', 8000)); os.system('%s')\""

    async def both():
        scripts = (
            listen % f"touch {own}; until test -e {other}; do sleep 0.01; done" for own, other in ("ab", "ba")
        )
        return await asyncio.gather(*(execute(box, ["sh", "-c", each], timeout=20) for each in scripts))

    assert [done.code for done in asyncio.run(both())] == [0, 0]


@pytest.mark.parametrize(
    ("hosts", "reached"),
    [
        ((), []),
        (("public.test",), ["public.test"]),
        (("public.test:8080",), []),
        (("*.public.test",), ["sub.public.test"]),
        (("*",), ["public.test", "sub.public.test", "11.0.0.1"]),
        (("private.test", "rebound.test", "link-local.test"), ["private.test"]),
        (
            ("*", "10.0.0.1"),
            ["public.test", "sub.public.test", "11.0.0.1", "private.test", "10.0.0.1", "167772161"],
        ),
    ],
)
def test_hosts(box, sh, hosts, reached):
    names = "public.test sub.public.test 11.0.0.1 private.test 10.0.0.1 167772161"
    names += " rebound.test link-local.test [::ffff:a9fe:9]"
    with web_server(port=80):
        for option in ("", "--proxytunnel"):
            script = "".join(
                f"curl -sfg {option} http://{name} >/dev/null && echo {name};" for name in names.split()
            )
            assert sh(with_settings(box, hosts=hosts), script).tail.split() == reached


def test_a_refusal_tells_the_process_why(box, sh):
    done = sh(box, "curl -s http://public.test:8080/x; curl -s https://public.test")
    assert "refuses public.test:8080" in done.tail and done.refused == ("public.test:8080", "public.test")


def test_a_name_for_this_machine_is_opened_by_its_port(box, sh):
    with web_server(port=8099):
        box = with_settings(box, hosts=("rebound.test",))
        assert sh(box, fetch("http://rebound.test:8099")).refused == ("localhost:8099",)
        assert sh(with_settings(box, ports=(8099,)), fetch("http://rebound.test:8099")).tail == "served\n"


def test_a_host_that_is_not_there_gives_no_http_answer(box, sh):
    done = sh(with_settings(box, hosts=("gone.test",)), "curl -s gone.test || curl -s nowhere.invalid")
    assert done.code and not done.tail and not done.refused


def test_a_name_is_looked_up_once_and_only_if_it_is_allowed(box, sh):
    asked, real = [], socket.getaddrinfo
    socket.getaddrinfo = lambda name, *more: asked.append(name) or real(name, *more)
    with web_server(port=80):
        sh(
            with_settings(box, hosts=("public.test",)),
            fetch("http://public.test", "http://a-secret.files.test"),
        )
    assert asked == ["public.test"]


def test_large_bodies_pass_whole_in_both_directions(box, sh):
    data = os.urandom(20_000_000)
    (box.tree / "sent").write_bytes(data)
    with web_server(lambda request: request.body, port=80):
        sh(
            with_settings(box, hosts=("public.test",)),
            "curl -s -H Expect: --data-binary @sent public.test -o got",
        )
    assert (box.tree / "got").read_bytes() == data


def test_the_users_own_proxy_is_used_and_its_login_stays_outside(box, sh):
    with web_server(lambda _: b"by-proxy") as theirs, web_server(port=80):
        address = f"http://me:hunter2@127.0.0.1:{theirs.port}"
        os.environ.update(http_proxy=address, https_proxy=address, no_proxy="private.test,11.0.0.0/8")
        box = with_settings(box, hosts=("*", "private.test"))
        urls = (
            "http://unknown.test/a",
            "http://private.test",
            "http://11.0.0.1",
            "http://rebound.test",
            "https://public.test",
        )
        done = sh(box, fetch(*urls) + "env | grep -c hunter2")
    assert done.tail.split() == ["by-proxy", "served", "served", "none", "none", "0"]
    assert [each.path for each in theirs.requests] == ["http://unknown.test/a", "public.test:443"]
    assert {each.headers["Proxy-Authorization"] for each in theirs.requests} == {"Basic bWU6aHVudGVyMg=="}


def test_a_socks_proxy_is_used(box, sh):
    def serve():
        with listener.accept()[0] as client:
            for answer in (b"\5\0", b"\5\0\0\1" + bytes(6), b"HTTP/1.0 200 OK\r\n\r\nby-socks"):
                heard.append(client.recv(4096))
                client.sendall(answer)

    heard = []
    with socket.create_server(("127.0.0.1", 1080)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        os.environ["ALL_PROXY"] = "socks5h://127.0.0.1"
        assert sh(with_settings(box, hosts=("*",)), fetch("http://far.test")).tail == "by-socks\n"
    assert heard[1] == b"\5\1\0\3\x08far.test\0\x50"


def call_provider(box, upstream, script):
    async def call():
        with connected(box) as spec:
            route = spec.proxy.add(
                Route(spec.backend.proxy_port(spec.proxy), upstream, "/v1/messages", {"X-Org": "own"})
            )
            env = {"URL": route.url, "KEY": route.stand_in("real-key")}
            return await execute(spec, ["sh", "-c", script], timeout=30, env=env)

    return asyncio.run(call())


def test_the_key_goes_only_into_the_login_header_of_a_call_to_the_model(confined_box):
    paths = "/v1/messages?beta=1 /v1/keys /v1/messages/../keys /v1/messages/%2e%2e/keys"
    ask = 'curl -sf --path-as-is -H "Authorization: Bearer $KEY" -H "X-Echo: $KEY" -H "Host: files.test"'
    script = (
        f"for path in {paths}; do {ask} $URL$path; done; {ask} -X TRACE $URL/v1/messages; {ask} public.test"
    )
    with web_server(port=80) as provider:
        done = call_provider(confined_box, "http://public.test/base/", script)
    (request,) = provider.requests
    assert (done.tail, done.refused, request.path) == ("served", (), "/base/v1/messages?beta=1")
    assert [request.headers[name] for name in ("Authorization", "Host", "X-Org")] == [
        "Bearer real-key",
        "public.test",
        "own",
    ]
    assert "real-key" not in request.headers["X-Echo"]


@pytest.mark.parametrize(
    ("name", "is_trusted", "gets_the_key"),
    [("public.test", True, True), ("public.test", False, False), ("files.test", True, False)],
)
def test_the_key_goes_only_to_a_provider_with_a_sound_certificate(
    box, tmp_path, name, is_trusted, gets_the_key
):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=x"
    subprocess.run(
        [*make.split(), "-addext", "subjectAltName=DNS:public.test"],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    os.environ["NODE_EXTRA_CA_CERTS"] = str(tmp_path / "cert") if is_trusted else ""
    tls.context.cache_clear()
    with web_server(port=443, tls=context) as provider:
        done = call_provider(box, f"https://{name}", 'curl -s -H "x-api-key: $KEY" $URL/v1/messages')
    assert [each.headers["x-api-key"] for each in provider.requests] == ["real-key"] * gets_the_key
    assert done.tail == "served" if gets_the_key else "certificate" in done.tail
