#!/bin/sh
# gpu_check.sh JOBS: builds the CUDA module, tests it on a GPU, and measures it. It installs nothing.
set -eu
jobs=$1 build=build/gpu
if ! nvidia-smi -L 2>/dev/null | grep '^GPU'; then
    echo "gpu-check: skipped, because there is no NVIDIA GPU"
    exit 0
fi
cmake -S . -B $build --log-level=WARNING -DMXKIT_GPU_CHECK=ON -DMXKIT_CLI=OFF
cmake --build $build --parallel "$jobs"
ctest --test-dir $build --parallel "$jobs" --output-on-failure

for tool in memcheck racecheck synccheck; do
    for case in mx_literals norm_literals index_literals; do
        MXKIT_ISA=scalar MXKIT_TEST_PLUGIN=$build/librelay_gpu.so compute-sanitizer --tool $tool \
            --error-exitcode 1 $build/bare_$case >$build/$tool-$case.log 2>&1 &
        echo "$! $build/$tool-$case.log"
    done
done >$build/sanitizers
while read -r job log; do
    wait "$job" || { cat "$log" && exit 1; }
    echo "$log: $(tail -n 1 "$log")"
done <$build/sanitizers

$build/gpu_bench
if "${PYTHON:-python3}" -c 'import torch, triton' 2>/dev/null; then
    "${PYTHON:-python3}" bench/cuda/torch_compile.py
else
    echo "gpu-check: torch.compile was not measured, because PyTorch with Triton is not installed"
fi
