/* Names the code that GHC did not compile from Haskell: C, C++, Rust, PLT stubs, and the runtime's C and Cmm. */
#pragma once

#include "base/strings.h"
#include "symbolize/name.h"
#include "symbolize/names/evidence.h"
#include "symbolize/names/namer.h"

struct native;

/* Cheap. `evidence` must outlive the result. */
struct native *native_create(struct evidence *evidence);
void native_destroy(struct native *native);

/* Fills `name` and `procedure`; false, leaving them, if the address may be Haskell. */
bool native_name(struct native *native, uint64_t address, struct strings *strings, struct name *name,
                 struct procedure_extent *procedure);
/* The start of the stretch without C functions that holds `address`. */
uint64_t native_gap_start(struct native *native, uint64_t address);
/* The first start of a C function above `address`, or UINT64_MAX. */
uint64_t native_next_function(struct native *native, uint64_t address);
