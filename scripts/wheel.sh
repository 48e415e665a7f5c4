#!/bin/sh
# wheel.sh ENVIRONMENT FOLDER: builds an sdist and, from that, a manylinux wheel, and checks both.
set -eu
PATH=$(cd "$1" && pwd)/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The source is unpacked under a random name. With the build inside it, ccache sees the same paths.
export TMPDIR="$work" CCACHE_BASEDIR="$work" SKBUILD_BUILD_DIR=build

# quietly COMMAND...: shows its output only if it fails.
quietly() { "$@" >"$work/log" 2>&1 || { cat "$work/log" && exit 1; }; }

quietly python -m build --outdir "$work/built" --config-setting cmake.define.MXKIT_BUNDLE_OPENMP=ON
quietly auditwheel repair --wheel-dir "$work/checked" "$work"/built/*.whl
mv "$work"/built/*.tar.gz "$work/checked"
twine --no-color check --strict "$work"/checked/*
mkdir -p "$2"
rm -f "$2"/mxkit-*.whl "$2"/mxkit-*.tar.gz
mv "$work"/checked/* "$2"
auditwheel show "$2"/mxkit-*.whl
