#!/bin/sh
# Installs the package managers that tests/setup tries `init` with, into .tools/ of this checkout.
set -eu

uv="uv==0.14.0" pnpm="pnpm@10.34.11"
tools=$(cd "$(dirname "$0")/../.." && pwd)/.tools/toolchains

[ "$(cat "$tools/pinned" 2>/dev/null)" = "$uv $pnpm" ] && exit 0
python3 -m pip install --quiet --upgrade --target "$tools/python" "$uv"
npm install --global --prefix "$tools" --no-audit --no-fund --ignore-scripts "$pnpm"
ln -sf ../python/bin/uv "$tools/bin/uv"
echo "$uv $pnpm" >"$tools/pinned"
