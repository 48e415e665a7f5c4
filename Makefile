# A thin front for CMake. Each target first installs the packages that it lacks.
#
#   make                   the libraries and the command, in build/release
#   make demo              quantise a generated sample, or MODEL=folder-or-file
#   make install           into PREFIX, by default /usr/local
#   make test              the C and Python tests; PYTHON=... picks the interpreter
#   make test-oracles      the Python package against PyTorch, torchao, Paddle, JAX and a real model
#   make test-emulated     the kernel tests on both AVX-512 tiers, on a CPU that has only AVX2
#   make test-pip          install by ROUTE=wheel, sdist or git into a new environment, and use it
#   make sanitize          the tests under AddressSanitizer and UndefinedBehaviorSanitizer
#   make test-races        threaded puts and takes, plans and plug-ins under ThreadSanitizer
#   make fuzz              the safetensors reader under libFuzzer, with FUZZ=... for its options
#   make lint              formatting, linters, types, and warnings as errors in gcc and clang
#   make lint-paddle       clang-tidy on integrations/paddle, which needs Paddle
#   make format            reformat the sources
#   make bench             the kernels against their ceilings, with ARGS=... for options
#   make bench-calls       plans and calls by name against direct calls
#   make bench-convert     mxkit quantize against cp and llm-compressor; its memory and its accuracy
#   make bench-peers       the Python package against its peers; rewrites their page in docs/

JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PREFIX ?= /usr/local
ROUTE ?= wheel
FUZZ ?= -seed=1 -runs=300000
RELEASE := build/release
SOURCES = $(shell find bench cli examples include integrations python src tests -name '*.[ch]' \
	-o -name '*.cpp')
export MXKIT_VECTORS ?= $(CURDIR)/../shared/vectors
export PYTHONPYCACHEPREFIX := $(CURDIR)/build/cache/python
export TORCHINDUCTOR_CACHE_DIR := $(CURDIR)/build/cache/inductor
export HYPOTHESIS_STORAGE_DIRECTORY := $(CURDIR)/build/cache/hypothesis

# The second environment holds gigabytes of frameworks. The same extension serves both.
VENV := build/venv
HEAVY_VENV := build/venv-heavy
WITH_ALL := -DMXKIT_TESTS=ON -DMXKIT_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/$(VENV)/bin/python"
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

# $(call build,FOLDER,CMAKE OPTIONS)
build = cmake -S . -B $(1) --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DMXKIT_EXTRAS=ON $(2) \
	&& cmake --build $(1) --parallel $(JOBS) -- --no-print-directory
run_tests = cd $(1) && ctest --parallel $(JOBS) --output-on-failure
# $(call python,BUILD FOLDER,ENVIRONMENT)
python = PYTHONPATH="$(CURDIR)/$(1)/python" PATH="$(CURDIR)/$(1):$$PATH" $(2)/bin/python

.PHONY: all demo install test-tools test-build test test-oracles test-emulated test-pip sanitize \
	test-races fuzz lint lint-paddle format bench bench-calls bench-convert bench-peers clean
.NOTPARALLEL:
.SILENT:

all:
	scripts/setup.sh build
	$(call build,$(RELEASE),-DCMAKE_TARGET_MESSAGES=OFF -DMXKIT_TESTS=OFF -DMXKIT_PYTHON=OFF)

demo: all
	scripts/demo.sh $(RELEASE) "$$MODEL"

install: all
	cmake --install $(RELEASE) --prefix "$(PREFIX)"

test-tools:
	scripts/setup.sh build test python c++ commands
	scripts/venv.sh $(VENV) test

test-build: test-tools
	$(call build,$(RELEASE),$(WITH_ALL))

test: test-build
	$(call run_tests,$(RELEASE))
	$(call python,$(RELEASE),$(VENV)) -m pytest tests/python

test-oracles: test-build
	scripts/venv.sh $(HEAVY_VENV) oracles
	$(call python,$(RELEASE),$(HEAVY_VENV)) -m pytest tests/oracles

test-emulated:
	scripts/setup.sh build test clang emulation
	$(call build,build/emulated,-DMXKIT_TESTS=ON -DMXKIT_EMULATE=ON -DCMAKE_C_COMPILER=clang \
		-DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1)
	$(call run_tests,build/emulated) --exclude-regex 'aclnn|cli|core|install|large|plugins'

test-pip: all
	scripts/setup.sh python git
	tests/pip_install.sh $(ROUTE) $(RELEASE)/mxkit-sample

# The install test links programs that have no sanitizer. Python leaks at exit, and the tests of
# resources would measure the sanitizer's allocator.
sanitize: test-tools
	scripts/setup.sh gcc
	$(call build,build/sanitize,$(WITH_ALL) -DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=None \
		-DCMAKE_C_FLAGS='-O1 -g1 $(SANITIZERS)')
	$(call run_tests,build/sanitize) --exclude-regex install
	LD_PRELOAD=$$(gcc -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc \
		$(call python,build/sanitize,$(VENV)) -m pytest tests/python --capture=sys \
		--ignore tests/python/test_resources.py

# ThreadSanitizer cannot follow libgomp, so the tests bring threads of their own. GCC 12's runtime
# also needs its addresses not randomised, on kernels that use many bits for that.
RACE_TESTS := test_index_threads test_plans test_plugins
test-races:
	scripts/setup.sh build test gcc
	cmake -S . -B build/races --log-level=WARNING -DMXKIT_TESTS=ON -DMXKIT_OPENMP=OFF \
		-DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS='-O1 -g1 -fsanitize=thread'
	cmake --build build/races --parallel $(JOBS) --target $(RACE_TESTS) -- --quiet
	for test in $(RACE_TESTS); do \
		$$(setarch -R true && echo setarch -R) build/races/tests/$$test || exit; done

WITH_CLANG := $(WITH_ALL) -DCMAKE_C_COMPILER=clang -DCMAKE_C_FLAGS=-Werror
fuzz: test-tools
	scripts/setup.sh clang fuzz
	cmake -S . -B build/clang --log-level=WARNING $(WITH_CLANG)
	cmake --build build/clang --parallel $(JOBS) --target fuzz_reader -- --quiet
	rm -rf build/fuzz && mkdir -p build/fuzz/corpus
	cd build/fuzz && $$(setarch -R true && echo setarch -R) ../clang/fuzz_reader -close_fd_mask=2 \
		-verbosity=0 -print_final_stats=1 $(FUZZ) corpus ../../tests/fuzz/seeds

lint: test-tools
	scripts/setup.sh gcc clang lint
	scripts/venv.sh $(VENV) lint
	clang-format --dry-run --Werror $(SOURCES)
	shellcheck .ci/run scripts/*.sh tests/*.sh
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	$(call build,build/gcc,$(WITH_ALL) -DCMAKE_C_COMPILER=gcc -DCMAKE_C_FLAGS=-Werror)
	$(call build,build/clang,$(WITH_CLANG))
	printf '%s\n' $(filter %.c,$(SOURCES)) | xargs -P $(JOBS) -n 1 clang-tidy --quiet -p build/clang
	clang-tidy --quiet examples/aclnn/client.cpp -- -std=c++11 -Iinclude/mxkit-aclnn

lint-paddle: test-tools
	scripts/setup.sh lint
	scripts/venv.sh $(HEAVY_VENV) oracles
	headers=$$(echo $(HEAVY_VENV)/lib/*/site-packages/paddle/include); \
		clang-tidy --quiet integrations/paddle/ops.cpp -- -std=c++17 -Iinclude \
		-isystem $$headers -isystem $$headers/third_party \
		-isystem "$$($(HEAVY_VENV)/bin/python -c 'import sysconfig as s; print(s.get_path("include"))')"

format:
	scripts/setup.sh python lint
	scripts/venv.sh $(VENV) lint
	clang-format -i $(SOURCES)
	$(VENV)/bin/ruff check --quiet --fix-only
	$(VENV)/bin/ruff format --quiet

bench: all
	$(RELEASE)/mxkit-bench $(ARGS)

bench-calls: all
	$(RELEASE)/mxkit-bench-calls

# llm-compressor pins its own PyTorch, so it has an environment to itself.
bench-convert: test-build
	scripts/venv.sh $(HEAVY_VENV) oracles
	scripts/venv.sh build/venv-llm-compressor llm-compressor
	$(call python,$(RELEASE),$(HEAVY_VENV)) -m bench.convert $(ARGS)

# The heap spares peers their page faults, and oneDNN needs its own, newer, C++ library.
# The report names any peer that did not install.
WARM_HEAP := glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0x800000000
bench-peers: test-build
	scripts/setup.sh c++
	scripts/venv.sh $(HEAVY_VENV) peers
	CFLAGS=-march=native scripts/venv.sh $(HEAVY_VENV) peers-native || true
	test -d build/onednn || micromamba create -qy -p "$(CURDIR)/build/onednn" -c conda-forge onednn || true
	GLIBC_TUNABLES=$(WARM_HEAP) LD_PRELOAD=$$(realpath -eq build/onednn/lib/libstdc++.so.6) \
		$(call python,$(RELEASE),$(HEAVY_VENV)) -m bench.peers $(ARGS)

clean:
	rm -rf build
