# What the live tests ask the symbolizer through. They build it when they need it.
$(BUILD)/tests/symbolizer_probe: $(BUILD)/obj/tests/probes/symbolizer_probe.o $(BUILD)/libghcprof.a
	@mkdir -p $(@D)
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)
