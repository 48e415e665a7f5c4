# A thin front for CMake. Each target first installs the system packages that it lacks.
#
#   make                   the libraries and the command, in build/release
#   make demo              quantise a generated sample, or MODEL=file.safetensors
#   make test              the tests
#   make sanitize          the tests under AddressSanitizer and UndefinedBehaviorSanitizer
#   make test-emulated     the kernel tests on both AVX-512 tiers, on a CPU that has only AVX2
#   make lint              formatting, clang-tidy, and warnings as errors in gcc and clang
#   make format            reformat the C sources
#   make bench             the benchmark, with ARGS=... for its options
#   make install           into PREFIX, by default /usr/local

JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PREFIX ?= /usr/local
RELEASE := build/release
SOURCES = $(shell find bench cli examples include src tests -name '*.[ch]')
export MXKIT_VECTORS ?= $(CURDIR)/../shared/vectors

# $(call build,FOLDER,CMAKE OPTIONS)
build = cmake -S . -B $(1) --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DMXKIT_EXTRAS=ON $(2) \
	&& cmake --build $(1) --parallel $(JOBS) -- --no-print-directory
run_tests = cd $(1) && ctest --parallel $(JOBS) --output-on-failure

.PHONY: all demo test sanitize test-emulated lint format bench install clean
.NOTPARALLEL:
.SILENT:

all:
	scripts/setup.sh build
	$(call build,$(RELEASE),-DCMAKE_TARGET_MESSAGES=OFF -DMXKIT_TESTS=OFF)

demo: all
	scripts/demo.sh $(RELEASE) "$$MODEL"

test:
	scripts/setup.sh build test
	$(call build,$(RELEASE),-DMXKIT_TESTS=ON)
	$(call run_tests,$(RELEASE))

# The install test links programs that have no sanitizer.
sanitize:
	scripts/setup.sh build test gcc
	$(call build,build/sanitize,-DMXKIT_TESTS=ON -DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=None \
		-DCMAKE_C_FLAGS='-O1 -g1 -fsanitize=address$(,)undefined -fno-sanitize-recover=all')
	$(call run_tests,build/sanitize) --exclude-regex install

test-emulated:
	scripts/setup.sh build test clang emulation
	$(call build,build/emulated,-DMXKIT_TESTS=ON -DMXKIT_EMULATE=ON -DCMAKE_C_COMPILER=clang \
		-DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1)
	$(call run_tests,build/emulated) --exclude-regex 'cli|core|install|large'

lint:
	scripts/setup.sh build test gcc clang lint
	clang-format --dry-run --Werror $(SOURCES)
	shellcheck .ci/run scripts/*.sh tests/*.sh
	$(call build,build/gcc,-DMXKIT_TESTS=ON -DCMAKE_C_COMPILER=gcc -DCMAKE_C_FLAGS=-Werror)
	$(call build,build/clang,-DMXKIT_TESTS=ON -DCMAKE_C_COMPILER=clang -DCMAKE_C_FLAGS=-Werror)
	printf '%s\n' $(filter %.c,$(SOURCES)) | xargs -P $(JOBS) -n 1 clang-tidy --quiet -p build/clang

format:
	scripts/setup.sh lint
	clang-format -i $(SOURCES)

bench: all
	$(RELEASE)/mxkit-bench $(ARGS)

install: all
	cmake --install $(RELEASE) --prefix "$(PREFIX)"

clean:
	rm -rf build

, := ,
