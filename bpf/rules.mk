# The BPF object is embedded in the executable through its skeleton.
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -iquote . -idirafter /usr/include/$(shell $(CC) -print-multiarch 2>/dev/null)
GENERATED_HEADERS += $(GENERATED)/sampler.skel.h

$(GENERATED)/sampler.bpf.o: bpf/sampler.bpf.c $(wildcard bpf/*.h)
	@mkdir -p $(@D)
	@echo "BPF $<"
	@$(CLANG) $(BPF_FLAGS) -O2 -g -fdebug-prefix-map=$(CURDIR)=. -Wall -Wextra $(WERROR) -c -o $@.full $<
	@$(BPFTOOL) gen object $@ $@.full

$(GENERATED)/sampler.skel.h: $(GENERATED)/sampler.bpf.o
	@$(BPFTOOL) gen skeleton $< name sampler_bpf >$@
