#!/bin/sh
# cross_macos.sh PYTHON JOBS: builds the libraries for macOS with zig cc, and compiles the command.
set -eu
zig=$("$1" -c 'import ziglang; print(ziglang.__path__[0])')/zig jobs=$2
json=$(pkg-config --variable=includedir json-c)/json-c
export ZIG_GLOBAL_CACHE_DIR="$PWD/build/cache/zig" ZIG_LOCAL_CACHE_DIR="$PWD/build/cache/zig"

for cpu in x86_64 aarch64; do
    build=build/macos-$cpu
    cc="$zig cc -target $cpu-macos"
    CC=$cc cmake -S . -B $build --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_SYSTEM_NAME=Darwin \
        -DCMAKE_SYSTEM_PROCESSOR=$cpu -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS='-O1 -g0 -Werror' \
        -DCMAKE_INSTALL_NAME_TOOL=true -DMXKIT_OPENMP=OFF -DMXKIT_CUDA=OFF -DMXKIT_CLI=OFF
    cmake --build $build --parallel "$jobs" --target mxkit mxkit_aclnn -- --quiet
    # There is no json-c for the target to link with.
    find cli convert -name '*.c' -print0 | xargs -0 -P "$jobs" -I {} \
        sh -c "$cc -std=c11 -D_DARWIN_C_SOURCE -Wall -Werror -Iconvert -Isrc -Iinclude -isystem $json -c {} -o $build/\$(echo {} | tr / _).o"
done
