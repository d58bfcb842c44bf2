#!/bin/sh
# Installs the peer that peer.py times into .tools/ of this checkout. Needs Python 3.12, or micromamba to get it.
set -eu

pinned="bernstein==3.23.0"
peer=$(cd "$(dirname "$0")/.." && pwd)/.tools/peer

[ "$(cat "$peer/pinned" 2>/dev/null)" = "$pinned" ] && exit 0
rm -rf "$peer"
# It is run, not looked up: a version manager's shim is on PATH even when it cannot start.
if python3.12 --version >/dev/null 2>&1; then
  python3.12 -m venv "$peer"
else
  micromamba create --yes --quiet --prefix "$peer" --channel conda-forge python=3.12 pip
fi
"$peer/bin/python" -m pip install --quiet "$pinned"
echo "$pinned" >"$peer/pinned"
