GENERATED_HEADERS += $(GENERATED)/pprof.pb-c.h
LIBRARY_OBJECTS += $(BUILD)/obj/$(GENERATED)/pprof.pb-c.o

$(GENERATED)/%.pb-c.c $(GENERATED)/%.pb-c.h: userspace/formats/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $(<F)
