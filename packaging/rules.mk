# `make deps`, `demo`, `static`, `install`, `uninstall` and `deb`. The manual pages are made from docs/commands.
PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),/etc,$(PREFIX)/etc)
MANUAL_PAGES := $(patsubst docs/commands/%.md,build/man/ghcprof-%.1,$(filter-out %/ghcprof.md,$(wildcard docs/commands/*.md))) \
	build/man/ghcprof.1
INSTALLED := $(DESTDIR)$(PREFIX)

.PHONY: deps demo static install uninstall deb

for_goals = $(if $(filter $1,$(MAKECMDGOALS)),$2)

deps:
	packaging/install-packages build $(call for_goals,check test test-full bench lint fuzz,test) \
		$(call for_goals,test-full fuzz,test-full) $(call for_goals,lint format,lint)
	$(call for_goals,demo,packaging/run-demo has-ghc || packaging/install-packages demo)

demo: | $(filter deps,$(MAKECMDGOALS))
	$(MAKE) -j$(JOBS) all
	packaging/run-demo build/demo

static: build/static/ghcprof

build/static/ghcprof: $(addprefix $(BUILD)/,obj/userspace/main.o obj/packaging/no_loading.o libghcprof.a)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -static-pie -s -Wl,--wrap=dlopen,--wrap=dlerror,--wrap=__libc_dlopen_mode -o $@ $^ \
		-Wl,--start-group $(BFD_LIBS) $(shell pkg-config --static --libs $(PACKAGES)) $(TEXT_LIBS) -lm -Wl,--end-group

build/man/ghcprof-%.1: docs/commands/%.md packaging/manual-page
	@mkdir -p $(@D)
	@packaging/manual-page $(VERSION) $< >$@

build/man/ghcprof.1: docs/commands/ghcprof.md packaging/manual-page
	@mkdir -p $(@D)
	@packaging/manual-page $(VERSION) $< >$@

install: $(BUILD)/ghcprof $(MANUAL_PAGES)
	install -D $(BUILD)/ghcprof $(INSTALLED)/bin/ghcprof
	@install -Dm644 -t $(INSTALLED)/share/man/man1 $(MANUAL_PAGES)
	@install -Dm644 -t $(INSTALLED)/share/doc/ghcprof/docs $(wildcard docs/*.md docs/*.svg docs/*.png)
	@install -Dm644 -t $(INSTALLED)/share/doc/ghcprof/docs/commands $(wildcard docs/commands/*.md)
	@install -Dm644 -t $(INSTALLED)/share/doc/ghcprof README.md CHANGELOG.md LICENSE
	@install -Dm644 packaging/completions/ghcprof.bash $(INSTALLED)/share/bash-completion/completions/ghcprof
	@install -Dm644 -t $(INSTALLED)/share/zsh/$(ZSH_FUNCTIONS) packaging/completions/_ghcprof
	@sed 's|@BINDIR@|$(PREFIX)/bin|; s|@SYSCONFDIR@|$(SYSCONFDIR)|' packaging/ghcprof.service | \
		install -Dm644 /dev/stdin $(INSTALLED)/lib/systemd/system/ghcprof.service
	@[ -e $(DESTDIR)$(SYSCONFDIR)/ghcprof.conf ] || install -Dm644 -t $(DESTDIR)$(SYSCONFDIR) packaging/ghcprof.conf

ZSH_FUNCTIONS = $(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)

# The settings and the daemon's recordings stay.
uninstall:
	rm -rf $(INSTALLED)/bin/ghcprof $(addprefix $(INSTALLED)/share/man/man1/,$(notdir $(MANUAL_PAGES))) \
		$(INSTALLED)/share/doc/ghcprof $(INSTALLED)/share/bash-completion/completions/ghcprof \
		$(INSTALLED)/share/zsh/$(ZSH_FUNCTIONS)/_ghcprof $(INSTALLED)/lib/systemd/system/ghcprof.service

deb: $(BUILD)/ghcprof
	rm -rf build/deb
	umask 022 && $(MAKE) install DESTDIR=build/deb PREFIX=/usr
	packaging/make-deb $(VERSION) build/deb build/ghcprof_$(VERSION)_amd64.deb
