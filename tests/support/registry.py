"""A package registry for pip, uv, npm, pnpm, cargo and go, with one package in each form: `answer`."""

import hashlib
import io
import json
import tarfile
import zipfile


def _zip(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def _tar(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def pages(url):
    wheel = {
        "answer.py": "VALUE = 42\n",
        "answer-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: answer\nVersion: 1.0\n",
        "answer-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "answer-1.0.dist-info/RECORD": "",
    }
    package = {"name": "answer", "version": "1.0.0"}
    tarball = _tar({"package/package.json": json.dumps(package), "package/index.js": "module.exports = 42"})
    dist = {"tarball": f"{url}/answer/-/answer-1.0.0.tgz", "shasum": hashlib.sha1(tarball).hexdigest()}
    manifest = '[package]\nname = "answer"\nversion = "1.0.0"\n'
    crate = _tar(
        {"answer-1.0.0/Cargo.toml": manifest, "answer-1.0.0/src/lib.rs": "pub const VALUE: u8 = 42;"}
    )
    release = {
        "name": "answer",
        "vers": "1.0.0",
        "deps": [],
        "features": {},
        "cksum": hashlib.sha256(crate).hexdigest(),
    }
    module, go = "module example.com/answer\n", "/example.com/answer/@v"
    source = {"go.mod": module, "answer.go": "package answer\nconst Value = 42\n"}
    found = {
        "/simple/answer/": '<a href="/answer-1.0-py3-none-any.whl">answer-1.0-py3-none-any.whl</a>',
        "/answer-1.0-py3-none-any.whl": _zip(wheel),
        "/answer": package
        | {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": package | {"dist": dist}}},
        "/answer/-/answer-1.0.0.tgz": tarball,
        "/config.json": {"dl": f"{url}/crates"},
        "/an/sw/answer": release,
        "/crates/answer/1.0.0/download": crate,
        f"{go}/list": "v1.0.0\n",
        f"{go}/v1.0.0.info": {"Version": "v1.0.0"},
        f"{go}/v1.0.0.mod": module,
        f"{go}/v1.0.0.zip": _zip(
            {f"example.com/answer@v1.0.0/{name}": text for name, text in source.items()}
        ),
    }
    texts = {path: json.dumps(page) if isinstance(page, dict) else page for path, page in found.items()}
    return {path: page.encode() if isinstance(page, str) else page for path, page in texts.items()}
