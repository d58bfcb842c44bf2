#!/bin/sh
# Installs Gitea and its client, tea, from conda-forge into .tools/gitea of this checkout. Needs micromamba.
set -eu

pinned="gitea=1.25 tea"
place=$(cd "$(dirname "$0")/../.." && pwd)/.tools/gitea

[ "$(cat "$place/pinned" 2>/dev/null)" = "$pinned" ] && exit 0
rm -rf "$place"
# shellcheck disable=SC2086
micromamba create --yes --quiet --prefix "$place" --override-channels --channel conda-forge $pinned
echo "$pinned" >"$place/pinned"
