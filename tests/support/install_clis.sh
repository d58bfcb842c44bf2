#!/bin/sh
# Installs the agent CLIs that the tests drive into .tools/ of this checkout. Needs Node 20 or later.
set -eu

pinned="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0 opencode-ai@1.19.5"
tools=$(cd "$(dirname "$0")/../.." && pwd)/.tools

[ "$(cat "$tools/pinned" 2>/dev/null)" = "$pinned" ] && exit 0
mkdir -p "$tools"
rm -f "$tools/pinned"
# shellcheck disable=SC2086
npm install --prefix "$tools" --no-save --no-package-lock --no-audit --no-fund --ignore-scripts $pinned
# The only install scripts that are needed: each links the binary for this platform.
node "$tools/node_modules/@anthropic-ai/claude-code/install.cjs"
(cd "$tools/node_modules/opencode-ai" && node postinstall.mjs)
echo "$pinned" >"$tools/pinned"
