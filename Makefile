# `make` writes build/ghcprof. `make SANITIZE=1` writes build/sanitize/ghcprof, with the address and
# undefined-behaviour sanitizers. The rules for tests are in tests/tests.mk.

VERSION := 0.2.0
CLANG ?= clang
BPFTOOL ?= $(or $(shell PATH="$$PATH:/usr/sbin" sh -c 'ls /usr/lib/linux-tools/*/bpftool 2>/dev/null || command -v bpftool' | tail -n 1),bpftool)
CFLAGS ?= -O2 -g
WERROR ?=
JOBS := $(shell nproc)

ifdef SANITIZE
BUILD := build/sanitize
SANITIZERS := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else ifdef FUZZING
BUILD := build/fuzz
SANITIZERS := -O1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
else
BUILD := build
endif
GENERATED := build/generated

PACKAGES := libbpf libelf libdw capstone libzstd zlib jansson libprotobuf-c ncursesw libseccomp inih
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR)
ALL_CPPFLAGS := -iquote . -isystem $(GENERATED) -D_GNU_SOURCE -DGHCPROF_VERSION='"$(VERSION)"' \
	$(patsubst -I%,-isystem %,$(filter -I%,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null))) $(CPPFLAGS)
ALL_CFLAGS := -std=gnu11 -pthread -fstack-protector-strong $(WARNINGS) $(CFLAGS) $(SANITIZERS)
# libbfd changes its ABI with each binutils release, so it is linked statically.
BFD_LIBS := -l:libbfd.a $(if $(wildcard /usr/lib/*/libsframe.a),-l:libsframe.a) -l:libiberty.a
# Little of these is used, and loading them would slow the start of every command.
TEXT_LIBS := -l:libcsv.a -l:libunistring.a
LIBS := -Wl,--as-needed $(BFD_LIBS) $(shell pkg-config --libs $(PACKAGES) 2>/dev/null) $(TEXT_LIBS) -lm

SOURCES := $(sort $(shell find base symbolize userspace -name '*.c'))
LIBRARY_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out userspace/main.c,$(SOURCES)))
# Generated headers, which must exist before the first compilation. Each rules.mk may add to them.
GENERATED_HEADERS :=

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
all: $(BUILD)/ghcprof

include $(sort $(shell find base bpf symbolize userspace packaging -name rules.mk))

$(BUILD)/ghcprof: $(BUILD)/obj/userspace/main.o $(BUILD)/libghcprof.a
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/libghcprof.a: $(LIBRARY_OBJECTS)
	@rm -f $@
	@$(AR) rcsT $@ $^

$(BUILD)/obj/%.o: %.c | $(GENERATED_HEADERS)
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

clean:
	rm -rf build

include tests/tests.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
