#!/bin/sh
# check.sh BUILD [UPDATE]: compares each library's functions and types with the records here.
# Anything may be added; a struct that grows needs a new record, whose diff shows what changed.
set -eu
build=$1 update=${2:-}
for name in mxkit mxkit-aclnn; do
    abidw --headers-dir include --drop-private-types --exported-interfaces-only --drop-undefined-syms \
        --no-corpus-path --no-comp-dir-path --no-show-locs --short-locs --no-elf-needed \
        --no-architecture --type-id-style hash --out-file "$build/$name.abi" "$build/lib$name.so"
    grep -q '<function-decl' "$build/$name.abi" # else there was no debugging information
    [ -z "$update" ] || cp "$build/$name.abi" tests/abi
    abidiff --no-added-syms "tests/abi/$name.abi" "$build/$name.abi"
done
