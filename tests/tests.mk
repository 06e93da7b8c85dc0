# Tests, linters and benchmarks. docs/testing.md describes them.

PYTHON ?= /usr/bin/python3
TEST_JOBS ?= $(if $(filter 1,$(JOBS)),1,2)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %_test.c,$(wildcard tests/unit/*.c)))
C_FILES := $(shell find base bpf symbolize userspace packaging tests -name node_modules -prune -o -name '*.[ch]' -print)
SHELL_FILES := $(shell grep -rlIE --exclude-dir=node_modules '^(.!/bin/(ba)?sh|. shellcheck shell=)' .ci packaging tests)

.PHONY: check test test-full sanitized-build live-build unit-tests probes fuzzers fuzz bench format lint lint-layout lint-c lint-scripts

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_SUPPORT) $(BUILD)/libghcprof.a
	@mkdir -p $(@D)
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

unit-tests: $(UNIT_TESTS)
probes: $(patsubst tests/probes/%.c,$(BUILD)/tests/%,$(wildcard tests/probes/*.c))

# Sub-makes, because `deps` may only just have installed what the variables above look for.
SUB_MAKE = $(MAKE) --no-print-directory -j$(JOBS) WERROR=-Werror
RUN_TESTS = @PYTHON='$(PYTHON)' TEST_JOBS=$(TEST_JOBS) tests/tools/run-tests $@ $(PYTEST_FLAGS)

sanitized-build: | $(filter deps,$(MAKECMDGOALS))
	+$(SUB_MAKE) SANITIZE=1 all probes unit-tests

live-build: sanitized-build
	+$(SUB_MAKE) all probes static
	tests/tools/set-up-compilers

check: sanitized-build
	$(RUN_TESTS)

test: live-build
	$(RUN_TESTS)

test-full: live-build
	+$(MAKE) --no-print-directory fuzzers
	$(RUN_TESTS)

# The fuzzers have a build of their own, with clang's coverage and sanitizers.
FUZZ_SECONDS ?= 300
FUZZERS := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ ?= $(FUZZERS)

$(BUILD)/tests/fuzz/%_fuzz: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(BUILD)/libghcprof.a
	@mkdir -p $(@D)
	@$(CC) $(ALL_CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBS)

fuzzers: | $(filter deps,$(MAKECMDGOALS))
	$(MAKE) -j$(JOBS) CC='$(CLANG)' FUZZING=1 $(patsubst %,build/fuzz/tests/fuzz/%_fuzz,$(FUZZERS))

fuzz: fuzzers
	printf '%s\n' $(FUZZ) | xargs -P$(JOBS) -I{} tests/tools/fuzz {} -max_total_time=$(FUZZ_SECONDS)

$(BUILD)/tests/%: $(BUILD)/obj/tests/probes/%.o $(BUILD)/libghcprof.a
	@mkdir -p $(@D)
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

bench: | $(filter deps,$(MAKECMDGOALS))
	tests/tools/set-up-compilers
	$(MAKE) -j$(JOBS) all probes
	cd tests && $(PYTHON) -m bench $(BENCH)

format:
	@clang-format -i $(C_FILES)

lint: lint-layout lint-c lint-scripts

lint-layout:
	$(PYTHON) tests/tools/check_layout.py

build/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(C_FILES)) | $(GENERATED_HEADERS)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(if $(filter bpf/%,$<),$(BPF_FLAGS),$(ALL_CPPFLAGS) -std=gnu11) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

# These two include GHC's own headers.
GHC_C_FILES := tests/workloads/layout.c tests/workloads/impostor.c
$(patsubst %.c,build/tidy/%.ok,$(GHC_C_FILES)): ALL_CPPFLAGS += \
	-isystem $(shell /usr/bin/ghc-pkg field rts include-dirs --simple-output --expand-pkgroot | cut -d" " -f1)

lint-c: $(patsubst %.c,build/tidy/%.ok,$(filter %.c,$(C_FILES)))
	@clang-format --dry-run -Werror $(C_FILES)

lint-scripts:
	shellcheck -x $(SHELL_FILES)
	$(PYTHON) -m flake8 --config tests/.flake8 tests
	hlint --hint tests/.hlint.yaml $(shell find tests -name node_modules -prune -o -name '*.hs' -print)
