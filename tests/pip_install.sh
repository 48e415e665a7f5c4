#!/bin/sh
# pip_install.sh ROUTE SAMPLE DIST: installs by wheel, sdist or git into a new environment outside the
# checkout, and there runs the README's example in NumPy and the command. SAMPLE is mxkit-sample, and
# DIST has what scripts/wheel.sh made.
set -eu
route=$1 source=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$2" "$work/model.safetensors"
cd "$work"
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1

case $route in
wheel) set -- "$source/$3"/mxkit-*-cp311-abi3-manylinux*.whl ;;
sdist) set -- "$source/$3"/mxkit-*.tar.gz ;;
git) set -- "git+file://$source" ;;
*) echo "ROUTE is \"$route\"; it must be wheel, sdist or git" >&2 && exit 2 ;;
esac
"${PYTHON:-python3}" -m venv user
user/bin/pip install --quiet "$1"

awk '/^import numpy/ { inside = 1 } /^```$/ && inside { exit } inside' "$source/README.md" >example.py
user/bin/python example.py >printed
sed -n 's/^print.*  # //p' example.py | diff - printed
test -s printed
test -f "$(user/bin/python -c 'import mxkit; print(mxkit.__path__[0])')/py.typed"
if command -v nvcc >/dev/null; then
    user/bin/python -c 'import mxkit._cuda; mxkit._cuda.load()'
fi

user/bin/mxkit quantize model.safetensors mxfp4.safetensors --format mxfp4 | grep '4 weights converted'
user/bin/mxkit-calibrate model out --format nvfp4 2>&1 | grep -F "pip install 'mxkit[torch]'"
if ldd user/bin/mxkit | grep -e json-c -e libmxkit; then
    echo "the command needs that library, which a wheel does not bring"
    exit 1
fi
if [ "$route" = wheel ]; then
    if ldd user/bin/mxkit | grep libgomp; then exit 1; fi
    # The wheel's OpenMP serves by itself, and gives way to one that is there already, as PyTorch's is.
    loaded='import mxkit; print(*{line.split()[-1] for line in open("/proc/self/maps") if "gomp" in line})'
    user/bin/python -c "$loaded" | grep -x '[^ ]*/mxkit/libgomp.so.1'
    user/bin/python -c "import ctypes; ctypes.CDLL('libgomp.so.1'); $loaded" | grep -v /mxkit/
fi
echo "$1 works"
