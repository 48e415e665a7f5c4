#!/bin/sh
# demo.sh BUILD [MODEL]: quantises a model folder or a .safetensors file, or a generated one.
set -eu
build=$1 model=${2:-}
mkdir -p build/demo
case $model in
"")
    model=build/demo/sample.safetensors
    "$build/mxkit-sample" "$model"
    ;;
\~/*) model=$HOME/${model#??} ;; # some shells leave the ~ of MODEL=~/file
esac

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

"$build/mxkit" info | sed -n '1,/^$/p' # the machine, without the long listings
for format in mxfp8 mxfp4; do
    out=build/demo/$format
    [ -d "$model" ] || out=$out.safetensors
    show "$build/mxkit" quantize "$model" "$out" --format $format --force
done
