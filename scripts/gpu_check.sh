#!/bin/sh
# gpu_check.sh JOBS: builds the CUDA module, tests it on a GPU, and measures it. It installs nothing.
set -eu
jobs=$1 build=build/gpu
if ! nvidia-smi -L 2>/dev/null | grep '^GPU'; then
    echo "gpu-check: skipped, because there is no NVIDIA GPU"
    exit 0
fi
for tool in nvcc compute-sanitizer cmake; do
    command -v $tool >/dev/null || { echo "gpu-check: $tool is not on the PATH" >&2 && exit 1; }
done
cmake -S . -B $build --log-level=WARNING -DMXKIT_GPU_CHECK=ON -DMXKIT_CLI=OFF
cmake --build $build --parallel "$jobs"

# Time on a GPU is scarce, so a failure does not keep the rest from running.
status=0
(cd $build && ctest --parallel "$jobs" --output-on-failure --no-tests=error) || status=1

# Some tests make CUDA errors on purpose.
sanitize() {
    log=$build/$1-$2${3:+-$3}.log
    compute-sanitizer --tool "$1" --error-exitcode 1 --report-api-errors no "$build/$2" ${3:+"$3"} \
        >"$log" 2>&1 || { cat "$log" && exit 1; }
    echo "$log: $(tail -n 1 "$log")"
}

running=
for tool in memcheck racecheck synccheck; do
    for case in mx_literals norm_literals index_literals; do
        MXKIT_ISA=scalar MXKIT_TEST_PLUGIN=$build/librelay_gpu.so sanitize $tool bare_$case &
        running="$running $!"
    done
done
sanitize memcheck gpu_module unordered_puts &
for job in $running $!; do wait "$job" || status=1; done

$build/gpu_bench
if "${PYTHON:-python3}" -c 'import torch, triton' 2>/dev/null; then
    "${PYTHON:-python3}" bench/cuda/torch_compile.py
else
    echo "gpu-check: torch.compile was not measured, because PyTorch with Triton is not installed"
fi
exit $status
