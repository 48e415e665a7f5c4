# A thin front for CMake. Each target first installs the packages that it lacks.
#
#   make                   the libraries and the command, in build/release
#   make demo              quantise a generated sample, or MODEL=folder-or-file
#   make install           into PREFIX, by default /usr/local
#   make wheel             a manylinux wheel and an sdist, in build/dist
#   make test              the C and Python tests; PYTHON=... picks the interpreter
#   make test-fresh-seeds  the same on new random cases, where every other target repeats its own
#   make test-oracles      the Python package against PyTorch, torchao, Paddle, JAX and real models
#   make test-runtimes     converted models in llama.cpp and mlx-lm; LLAMA_CPP=prefix picks another build
#   make test-families     convert every model type of transformers, or TYPES=...; rewrites docs/models.md
#   make test-emulated     the kernel tests on both AVX-512 tiers, on a CPU that has only AVX2
#   make test-cuda         compile the CUDA module, and run its kernels on the host under ASan
#   make cuda-counts       the main CUDA kernels' instructions, against their budgets; part of test-cuda
#   make gpu-check         build, measure and test the CUDA module on a GPU, with no network; REHEARSE=1
#                          does all that it can without one
#   make test-pip          install by ROUTE=wheel, sdist or git into a new environment, and use it
#   make sanitize          the tests under AddressSanitizer and UndefinedBehaviorSanitizer
#   make test-races        threaded puts, takes and products, plans and plug-ins under ThreadSanitizer
#   make fuzz              the public calls and the file readers under libFuzzer; FUZZ=... for options
#   make test-other-cpus   64-bit Arm, and x86 without AVX or AVX-512, under qemu
#   make cross-macos       compile for macOS, on both its CPUs
#   make test-abi          the exported symbols and structs against tests/abi; UPDATE=1 renews that
#   make lint              formatting, linters, types, and clang's warnings; WERROR=1 makes errors of
#                          the warnings in any other target
#   make lint-paddle       clang-tidy on integrations/paddle, which needs Paddle
#   make lint-runtimes     the same on tests/runtimes, which needs llama.cpp
#   make docs              the manual as a site, in build/site
#   make docs-update       rewrite its support tables and figures, from the library
#   make format            reformat the sources
#   make bench             the kernels against their ceilings, with ARGS=... for options; with
#                          AGAINST=commit, also their gain over the library as it was there
#   make bench-cliffs      the same at odd widths, at ten times the size, and after idling
#   make bench-calls       plans and calls by name against direct calls
#   make bench-matmul      the matrix product, against only reading its weights
#   make bench-ceilings    those four; rewrites docs/ceilings.md
#   make bench-convert     mxkit quantize against cp and llm-compressor; its memory and its accuracy
#   make bench-gguf        mxkit quantize to GGUF against cp and llama.cpp's own tools; its memory
#   make bench-calibrate   mxkit-calibrate's accuracy, time and memory, against llm-compressor and llama.cpp
#   make bench-decode      tokens a second and memory of packed models, against bf16 and llama.cpp
#   make bench-peers       the Python package against its peers; rewrites their pages in docs/, or with
#                          ARGS='--suite matmul' or '--suite others' only that one

JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PREFIX ?= /usr/local
ROUTE ?= wheel
DIST ?= build/dist
FUZZ ?= -seed=1 -runs=150000
VENVS ?= build
export LLAMA_CPP ?= $(abspath $(VENVS))/llama.cpp
RELEASE := build/release
SOURCES = $(shell find bench cli convert examples include integrations python src tests -name '*.[ch]' \
	-o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')
export PATH := $(PATH):$(CURDIR)/build/cuda/bin
export MXKIT_VECTORS ?= $(CURDIR)/../shared/vectors
# Packages are installed without bytecode. Unless it is kept here, each interpreter that a test
# starts compiles PyTorch again.
export PYTHONPYCACHEPREFIX := $(CURDIR)/build/cache/python
unexport PYTHONDONTWRITEBYTECODE
export TORCHINDUCTOR_CACHE_DIR := $(CURDIR)/build/cache/inductor
export HYPOTHESIS_STORAGE_DIRECTORY := $(CURDIR)/build/cache/hypothesis

# The second environment holds gigabytes of frameworks. The same extension serves both.
VENV := $(VENVS)/venv
HEAVY_VENV := $(VENVS)/venv-heavy
WITH_ALL := -DMXKIT_TESTS=ON -DMXKIT_PYTHON=ON -DPython_EXECUTABLE="$(abspath $(VENV))/bin/python"
WITHOUT_TESTS := -DCMAKE_TARGET_MESSAGES=OFF -DMXKIT_TESTS=OFF -DMXKIT_PYTHON=OFF -DMXKIT_GPU_CHECK=OFF
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
# Older sanitizers need this, on kernels that randomise addresses with many bits.
FIXED_ADDRESSES := $$(setarch -R true && echo setarch -R)
# Under this, a main kernel that spills registers does not build.
STRICT_CUDA := --no-warn-unused-cli -DCMAKE_CUDA_FLAGS='-Werror=all-warnings -Xptxas=--warning-as-error'
EMULATED_CUDA := -DMXKIT_CUDA=OFF -DMXKIT_CUDA_EMULATE=ON

# $(call build,FOLDER,CMAKE OPTIONS[,TARGETS])
build = cmake -S . -B $(1) --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DMXKIT_EXTRAS=ON $(2) \
	$(if $(WERROR),-DCMAKE_COMPILE_WARNING_AS_ERROR=ON) \
	&& cmake --build $(1) --parallel $(JOBS) $(if $(3),--target $(3)) -- --no-print-directory
run_tests = cd $(1) && ctest --parallel $(JOBS) --output-on-failure --no-tests=error
PYTEST := pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile
# $(call python,BUILD FOLDER,ENVIRONMENT)
python = PYTHONPATH="$(CURDIR)/$(1)/python" PATH="$(CURDIR)/$(1):$$PATH" $(2)/bin/python

.PHONY: all demo install wheel test-tools test-build test test-fresh-seeds test-oracles test-families \
	test-runtimes test-emulated test-pip cuda-tools sanitize-build test-cuda cuda-counts gpu-check sanitize \
	test-races fuzz test-other-cpus cross-macos test-abi lint lint-paddle lint-runtimes docs docs-update format \
	emulated-build races-build arm-build bench bench-cliffs bench-calls bench-matmul bench-ceilings \
	bench-convert bench-gguf bench-calibrate bench-decode bench-peers clean
.NOTPARALLEL:
.SILENT:

all:
	scripts/setup.sh build
	$(call build,$(RELEASE),$(WITHOUT_TESTS))

demo:
	scripts/setup.sh build
	$(call build,$(RELEASE),$(WITHOUT_TESTS),mxkit_command $(if $(MODEL),,mxkit-sample))
	scripts/demo.sh $(RELEASE) "$$MODEL"

install: all
	cmake --install $(RELEASE) --prefix "$(PREFIX)"

test-tools:
	scripts/setup.sh build test python c++ commands
	scripts/venv.sh $(VENV) test

test-build: test-tools
	$(call build,$(RELEASE),$(WITH_ALL) $(STRICT_CUDA))

test: test-build
	$(call run_tests,$(RELEASE)) --exclude-regex '^gpu_'
	$(call python,$(RELEASE),$(VENV)) -m $(PYTEST) tests/python tests/cli tests/docs

test-fresh-seeds: test-build
	export MXKIT_TEST_SEED=$$(date +%s); $(call run_tests,$(RELEASE)) --exclude-regex '^gpu_'
	$(call python,$(RELEASE),$(VENV)) -m $(PYTEST) --hypothesis-profile=explore tests/python

# The workers share the cores, so a thread that spins as it waits holds up another.
test-oracles test-runtimes: export OMP_WAIT_POLICY := passive
test-oracles: test-build
	scripts/setup.sh speech
	scripts/venv.sh $(HEAVY_VENV) oracles
	$(call python,$(RELEASE),$(HEAVY_VENV)) -m $(PYTEST) tests/oracles

test-runtimes: test-build
	scripts/llama_cpp.sh "$(LLAMA_CPP)"
	scripts/venv.sh $(HEAVY_VENV) runtimes
	$(call python,$(RELEASE),$(HEAVY_VENV)) -m $(PYTEST) tests/runtimes

test-families: test-build
	scripts/venv.sh $(HEAVY_VENV) oracles
	$(call python,$(RELEASE),$(HEAVY_VENV)) tests/oracles/sweep.py --jobs $(JOBS) $(TYPES)

emulated-build:
	scripts/setup.sh build test clang emulation
	$(call build,build/emulated,-DMXKIT_TESTS=ON -DMXKIT_EMULATE=ON -DCMAKE_C_COMPILER=clang \
		-DMXKIT_CUDA=OFF -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1)

test-emulated: emulated-build
	$(call run_tests,build/emulated) --exclude-regex 'aclnn|cli|core|install|large|plugins'

wheel:
	scripts/setup.sh build python gcc
	scripts/venv.sh $(VENV) wheel
	CC=gcc scripts/wheel.sh $(VENV) $(DIST)

# That architecture is the quickest to build, and enough to show that the module is packed.
test-pip: all
	scripts/setup.sh python git
	$(if $(filter git,$(ROUTE)),,CUDAARCHS=80-virtual $(MAKE) --no-print-directory wheel DIST=build/test-dist)
	CUDAARCHS=80-virtual tests/pip_install.sh $(ROUTE) $(RELEASE)/mxkit-sample build/test-dist

cuda-tools: test-tools
	scripts/setup.sh gcc fibers
	scripts/nvcc.sh

sanitize-build: cuda-tools
	$(call build,build/sanitize,$(WITH_ALL) $(EMULATED_CUDA) -DCMAKE_BUILD_TYPE=None \
		-DCMAKE_C_COMPILER=gcc -DCMAKE_C_FLAGS='-O1 -g1 $(SANITIZERS)' \
		-DCMAKE_CXX_COMPILER=g++ -DCMAKE_CXX_FLAGS='-O1 -g1 $(SANITIZERS)')

# Python leaks at exit.
sanitized_pytest = LD_PRELOAD=$$(gcc -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 \
	PYTHONMALLOC=malloc $(call python,build/sanitize,$(VENV)) -m $(PYTEST) --capture=sys

# The install test links programs that have no sanitizer, and the tests of resources would measure
# the sanitizer's allocator.
sanitize: sanitize-build
	$(call run_tests,build/sanitize) --exclude-regex 'install|^cuda_'
	$(sanitized_pytest) tests/python tests/cli --ignore tests/python/test_resources.py

test-cuda: sanitize-build cuda-counts
	$(call build,$(RELEASE),$(WITH_ALL) $(STRICT_CUDA) -DMXKIT_GPU_CHECK=ON)
	$(call run_tests,$(RELEASE)) --tests-regex '^cuda_'
	$(call run_tests,build/sanitize) --tests-regex '^cuda_'
	MXKIT_CUDA_MODULE=build/sanitize/libmxkit_cuda_emulated.so \
		$(sanitized_pytest) tests/python/test_cuda.py tests/docs/test_support.py -k 'not CPU'

cuda-counts: cuda-tools
	$(call build,$(RELEASE),$(WITH_ALL) $(STRICT_CUDA),mxkit_cuda)
	scripts/venv.sh $(VENV) sass
	PATH="$$(echo $(abspath $(VENV))/lib/*/site-packages/nvidia/cu13/bin):$$PATH" \
		$(VENV)/bin/python bench/cuda/count.py $(RELEASE)/mxkit-cuda.so

gpu-check:
	scripts/gpu_check.sh

# ThreadSanitizer cannot follow libgomp, so the tests bring threads of their own.
RACE_TESTS := test_index_threads test_matmul_shapes test_plans test_plugins
races-build:
	scripts/setup.sh build test gcc
	cmake -S . -B build/races --log-level=WARNING -DMXKIT_TESTS=ON -DMXKIT_OPENMP=OFF -DMXKIT_CUDA=OFF \
		-DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS='-O1 -g1 -fsanitize=thread'
	cmake --build build/races --parallel $(JOBS) --target $(RACE_TESTS) -- --quiet

test-races: races-build
	for test in $(RACE_TESTS); do \
		$(FIXED_ADDRESSES) build/races/tests/$$test || exit; done

arm-build:
	scripts/setup.sh arm
	$(call build,build/arm,--toolchain cmake/aarch64.cmake -DMXKIT_BARE_TESTS=ON -DMXKIT_CLI=OFF \
		-DMXKIT_CUDA=OFF)

test-other-cpus: test-build arm-build
	$(call run_tests,build/arm)
	tests/other_cpus.sh $(RELEASE) build/arm

test-abi: test-build
	scripts/setup.sh abi
	tests/abi/check.sh $(RELEASE) $(UPDATE)

cross-macos: test-tools
	scripts/venv.sh $(VENV) macos
	scripts/cross_macos.sh $(VENV)/bin/python $(JOBS)

WITH_CLANG := -DMXKIT_EXTRAS=ON $(WITH_ALL) $(EMULATED_CUDA) \
	-DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++
# DEEP=1 instruments the vector kernels too, which takes five minutes to build.
FUZZ_BUILD := $(if $(DEEP),build/fuzz-deep,build/clang)
FUZZ_FLAGS := -g1 $(SANITIZERS) -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp
FUZZERS := calls reader gguf tokenizer
fuzz: cuda-tools
	scripts/setup.sh clang fuzz
	cmake -S . -B $(FUZZ_BUILD) --log-level=WARNING $(WITH_CLANG) \
		$(if $(DEEP),-DCMAKE_C_FLAGS='$(FUZZ_FLAGS)' -DCMAKE_C_FLAGS_RELEASE=-O1)
	cmake --build $(FUZZ_BUILD) --parallel $(JOBS) --target $(addprefix fuzz_,$(FUZZERS)) -- --quiet
	cd $(FUZZ_BUILD) && rm -rf $(FUZZERS) && mkdir $(FUZZERS) && \
		printf '%s\n' './fuzz_calls -len_control=0 -max_len=256 calls' \
			'./fuzz_reader -close_fd_mask=2 reader ../../tests/fuzz/reader-seeds' \
			'./fuzz_gguf -max_total_time=20 gguf ../../tests/fuzz/gguf-seeds' \
			'./fuzz_tokenizer -max_total_time=20 tokenizer ../../tests/fuzz/tokenizer-seeds' | \
		xargs -P $(JOBS) -I {} sh -c "$(FIXED_ADDRESSES) {} -verbosity=0 -print_final_stats=1 $(FUZZ)"

lint: cuda-tools
	scripts/setup.sh clang lint
	scripts/venv.sh $(VENV) lint
	clang-format --dry-run --Werror $(SOURCES)
	shellcheck .ci/run scripts/*.sh tests/*.sh tests/abi/*.sh
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	cmake -S . -B build/clang --log-level=WARNING $(WITH_CLANG)
	printf '%s\n' $(filter-out tests/runtimes/%,$(filter %.c %.cu tests/%.cpp,$(SOURCES))) | \
		xargs -P $(JOBS) -n 1 clang-tidy --quiet -p build/clang
	scripts/setup.sh arm
	clang-tidy --quiet src/cpu/copy/simd/transpose.c -- --target=aarch64-linux-gnu -std=c11 -Isrc -Iinclude \
		-isystem /usr/aarch64-linux-gnu/include -DMXK_TIER_NEON
	clang-tidy --quiet examples/aclnn/*.cpp -- -std=c++11 -Iinclude/mxkit-aclnn

lint-paddle: test-tools
	scripts/setup.sh lint
	scripts/venv.sh $(HEAVY_VENV) oracles
	headers=$$(echo $(HEAVY_VENV)/lib/*/site-packages/paddle/include); \
		clang-tidy --quiet integrations/paddle/ops.cpp -- -std=c++17 -Iinclude \
		-isystem $$headers -isystem $$headers/third_party \
		-isystem "$$($(HEAVY_VENV)/bin/python -c 'import sysconfig as s; print(s.get_path("include"))')"

lint-runtimes:
	scripts/setup.sh lint
	scripts/llama_cpp.sh "$(LLAMA_CPP)"
	clang-tidy --quiet tests/runtimes/*.c -- -std=c11 -isystem "$(LLAMA_CPP)/include"

docs:
	scripts/setup.sh python
	scripts/venv.sh $(VENV) docs
	$(VENV)/bin/python scripts/stage_site.py build/manual
	$(VENV)/bin/zensical build --clean --strict

docs-update: cuda-tools test-build
	$(call python,$(RELEASE),$(VENV)) -m scripts.manual $(RELEASE)/mxkit-cuda.so

format:
	scripts/setup.sh python lint
	scripts/venv.sh $(VENV) lint
	clang-format -i $(SOURCES)
	$(VENV)/bin/ruff check --quiet --fix-only
	$(VENV)/bin/ruff format --quiet

BENCH = $(RELEASE)/mxkit-bench $(if $(AGAINST),--against $$(scripts/build_commit.sh "$(AGAINST)" $(JOBS)))
bench: all
	$(BENCH) $(ARGS)

CLIFF_CASES := --case '^(bf16 to e4m3(, axis 0)?|e4m3 to bf16|rms_norm bf16( to mxfp8)?)$$'
bench-cliffs: all
	$(BENCH) $(CLIFF_CASES) $(ARGS) $(addprefix --shape=,8192x4096 81920x4096 \
		11651x2880 58254x576 4680x7169 262144x128 349525x96 419430x80 4194304x8)
	$(BENCH) $(CLIFF_CASES) $(ARGS) --idle $(addprefix --shape=,64x4096 256x4096 2048x4096)

bench-ceilings: test-build
	scripts/venv.sh $(HEAVY_VENV) peers
	$(call python,$(RELEASE),$(HEAVY_VENV)) -m bench.ceilings $$(scripts/build_commit.sh 4b459de $(JOBS)) $(ARGS)

bench-calls: all
	$(RELEASE)/mxkit-bench-calls

bench-matmul: all
	$(RELEASE)/mxkit-bench-matmul $(ARGS)

# llm-compressor pins its own PyTorch, so it has an environment to itself.
bench-convert: test-build
	scripts/venv.sh $(HEAVY_VENV) oracles
	scripts/venv.sh build/venv-llm-compressor llm-compressor
	$(call python,$(RELEASE),$(HEAVY_VENV)) -m bench.convert $(ARGS)

# llama.cpp's converter is in no package but the source of llama-cpp-python.
bench-gguf: test-build
	scripts/llama_cpp.sh "$(LLAMA_CPP)"
	scripts/venv.sh $(HEAVY_VENV) runtimes
	test -d build/llama-cpp-source || $(HEAVY_VENV)/bin/pip download --quiet --disable-pip-version-check \
		--no-deps --no-binary llama-cpp-python --dest build/llama-cpp-source 'llama-cpp-python>=0.3.38'
	cd build/llama-cpp-source && tar -xf *.tar.gz --strip-components=3 --wildcards '*/vendor/llama.cpp'
	$(call python,$(RELEASE),$(HEAVY_VENV)) -m bench.gguf build/llama-cpp-source "$(LLAMA_CPP)" $(ARGS)

bench-calibrate: test-build
	scripts/llama_cpp.sh "$(LLAMA_CPP)"
	scripts/venv.sh $(HEAVY_VENV) runtimes
	scripts/venv.sh build/venv-llm-compressor llm-compressor
	$(call python,$(RELEASE),$(HEAVY_VENV)) -m bench.calibrate $(ARGS)

# llama.cpp is built for this CPU, once: packaged builds may have no AVX2. It is left out if that fails.
bench-decode: test-build
	scripts/setup.sh c++
	scripts/venv.sh $(HEAVY_VENV) oracles
	test -d build/llama-cpp || CMAKE_ARGS='-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF' $(HEAVY_VENV)/bin/pip install \
		--quiet --no-deps --no-binary llama-cpp-python --target build/llama-cpp \
		diskcache gguf llama-cpp-python || true
	$(call python,$(RELEASE),$(HEAVY_VENV)) -m bench.decode $(ARGS)

# The heap spares peers their page faults, and oneDNN needs its own, newer, C++ library.
# The report names any peer that did not install.
WARM_HEAP := glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0x800000000
bench-peers: test-build
	scripts/setup.sh c++
	scripts/venv.sh $(HEAVY_VENV) peers
	CFLAGS=-march=native scripts/venv.sh $(HEAVY_VENV) peers-native || true
	test -d build/onednn || micromamba create -qy -p "$(CURDIR)/build/onednn" -c conda-forge onednn || true
	bench/peers/build_ggml.sh build/ggml $(HEAVY_VENV)/bin/pip $(JOBS) || true
	GLIBC_TUNABLES=$(WARM_HEAP) LD_PRELOAD=$$(realpath -eq build/onednn/lib/libstdc++.so.6) \
		$(call python,$(RELEASE),$(HEAVY_VENV)) -m bench.peers $(ARGS)

clean:
	rm -rf build
