#!/bin/sh
# setup.sh GROUP...: installs, with apt, whatever those groups need and this machine lacks.
set -eu

missing=
# need PACKAGE COMMAND...: the package is missing unless the command succeeds.
need() {
    package=$1
    shift
    "$@" >/dev/null 2>&1 || missing="$missing $package"
}

has_header() {
    echo "#include <$1>" | ${CC:-cc} -I"${HOMEBREW_PREFIX:-/usr/local}/include" -E -
}

has_python_headers() {
    test -f "$("${PYTHON:-python3}" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h"
}

links_openmp() {
    printf '#include <omp.h>\nint main(void) { return omp_get_num_procs(); }\n' |
        "$1" -fopenmp -x c - -o /dev/null
}

has_boost_context() {
    echo 'int main() {}' | c++ -x c++ - -lboost_context -o /dev/null
}

links_fuzzer() {
    echo 'int LLVMFuzzerTestOneInput(void) { return 0; }' |
        clang -fsanitize=fuzzer,address -x c - -o /dev/null
}

for group; do
    case $group in
    build)
        need cmake cmake --version
        need libc6-dev has_header stdio.h
        need libjson-c-dev has_header json-c/json.h
        ;;
    test)
        need pkg-config pkg-config --version
        need libcmocka-dev pkg-config --exists cmocka
        ;;
    commands)
        need parallel parallel --version
        need time env time --version
        ;;
    python)
        need python3-venv "${PYTHON:-python3}" -c 'import ensurepip'
        need python3-dev has_python_headers
        ;;
    gcc) need gcc gcc --version ;;
    c++) need g++ c++ --version ;;
    git) need git git --version ;;
    clang)
        need clang clang --version
        need libomp-dev links_openmp clang
        ;;
    arm)
        need gcc-aarch64-linux-gnu aarch64-linux-gnu-gcc --version
        need libc6-dev-arm64-cross test -f /usr/aarch64-linux-gnu/include/stdio.h
        need qemu-user qemu-aarch64 --version
        ;;
    speech) need flite flite -lv ;;
    cache) need ccache ccache --version ;;
    abi) need abigail-tools abidiff --version ;;
    fibers) need libboost-context-dev has_boost_context ;;
    fuzz) need libclang-rt-dev links_fuzzer ;;
    emulation) need libsimde-dev has_header simde/x86/avx512.h ;;
    lint)
        need clang-format clang-format --version
        need clang-tidy clang-tidy --version
        need shellcheck shellcheck --version
        ;;
    esac
done
[ -n "$missing" ] || exit 0

if [ "$(uname)" = Darwin ] && command -v brew >/dev/null; then
    # Homebrew's names for what a build needs are Debian's, without the lib and the -dev.
    missing=$(echo "$missing" | sed 's/ lib/ /g; s/-dev//g')
    echo "Installing what is missing:$missing"
    # shellcheck disable=SC2086 # a list of words
    exec brew install $missing
fi
if ! command -v apt-get >/dev/null; then
    echo "Install these (the names are Debian's), then try again:$missing" >&2
    exit 1
fi
echo "Installing what is missing:$missing"
as_root=
if [ "$(id -u)" != 0 ]; then
    as_root=sudo
    if ! command -v sudo >/dev/null; then
        echo "That needs root. As root, run: apt-get install$missing" >&2
        exit 1
    fi
fi
# One unreachable source fails the update, though the others may have all that is needed.
$as_root apt-get update -qq || true
# shellcheck disable=SC2086 # a list of words
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null
