# It holds the code of bpf/, which looks at a record's bytes as many types, and has pragmas that only clang knows.
$(BUILD)/obj/userspace/sources/ptrace/copier.o: private ALL_CFLAGS += -fno-strict-aliasing -Wno-unknown-pragmas
