#!/bin/sh
# Installs a current git from conda-forge. .tools/git/only-git then holds it alone, for PATH. Needs micromamba.
set -eu

place=$(cd "$(dirname "$0")/../.." && pwd)/.tools/git

[ -x "$place/only-git/git" ] && exit 0
rm -rf "$place"
micromamba create --yes --quiet --prefix "$place" --override-channels --channel conda-forge 'git>=2.50'
mkdir "$place/only-git"
ln -s ../bin/git "$place/only-git/git"
