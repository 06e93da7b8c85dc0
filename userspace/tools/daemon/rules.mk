GENERATED_HEADERS += $(GENERATED)/push.pb-c.h
LIBRARY_OBJECTS += $(BUILD)/obj/$(GENERATED)/push.pb-c.o

$(GENERATED)/%.pb-c.c $(GENERATED)/%.pb-c.h: userspace/tools/daemon/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $(<F)
