#!/bin/sh
# nvcc.sh: if there is no nvcc, makes build/cuda a toolkit, from NVIDIA's packages on PyPI.
set -eu
! command -v nvcc >/dev/null || exit 0
scripts/venv.sh build/venv-cuda cuda
ln -sfn "$PWD"/build/venv-cuda/lib/python3*/site-packages/nvidia/cu13 build/cuda
# nvcc and CMake look for these names, and a wheel can hold no links.
ln -sfn lib build/cuda/lib64
ln -sf libcudart.so.13 build/cuda/lib/libcudart.so
