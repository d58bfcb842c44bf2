#!/bin/sh
# Installs the package managers, test runners and srt, which the tests drive, into .tools/ of this checkout.
set -eu

uv="uv==0.14.0" from_npm="pnpm@10.34.11 jest@30.5.2 vitest@3.2.7 @anthropic-ai/sandbox-runtime@0.0.78"
tools=$(cd "$(dirname "$0")/../.." && pwd)/.tools/toolchains

[ "$(cat "$tools/pinned" 2>/dev/null)" = "$uv $from_npm" ] && exit 0
python3 -m pip install --quiet --upgrade --target "$tools/python" "$uv"
# shellcheck disable=SC2086
npm install --global --prefix "$tools" --no-audit --no-fund --ignore-scripts $from_npm
ln -sf ../python/bin/uv "$tools/bin/uv"
echo "$uv $from_npm" >"$tools/pinned"
