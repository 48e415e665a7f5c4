#!/bin/sh
# check.sh BUILD [UPDATE]: compares each library's functions and types with the records here.
# Functions may be added. Any other change needs a new soname, and only then does UPDATE take it.
set -eu
build=$1 update=${2:-}
soname() { grep -o "soname='[^']*'" "$1"; }
for name in mxkit mxkit-aclnn; do
    abidw --headers-dir include --drop-private-types --exported-interfaces-only --drop-undefined-syms \
        --no-corpus-path --no-comp-dir-path --no-show-locs --short-locs --no-elf-needed \
        --no-architecture --type-id-style hash --out-file "$build/$name.abi" "$build/lib$name.so"
    grep -q '<function-decl' "$build/$name.abi" # else there was no debugging information
    if [ -z "$update" ] || [ "$(soname "tests/abi/$name.abi")" = "$(soname "$build/$name.abi")" ]; then
        abidiff --no-added-syms "tests/abi/$name.abi" "$build/$name.abi" || {
            echo "lib$name has changed. Raise its SOVERSION, then run: make test-abi UPDATE=1" >&2
            exit 1
        }
    fi
    [ -z "$update" ] || cp "$build/$name.abi" tests/abi
done
