/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The constructors of ghc's own data that lead to what it is compiling. BPF and userspace both recognise them. */
#pragma once

#include <linux/types.h>

#define GHC_INLINE static inline __attribute__((always_inline))

/* Constructors that lead to the same thing share a kind. */
enum ghc_kind {
    GHC_OTHER,
    GHC_INDIRECTION,
    GHC_THUNK_OF_ONE,
    GHC_BYTES,
    GHC_MVAR,
    GHC_STRING,
    GHC_MODULE,
    GHC_UNIT,
    GHC_MODULE_RECORD,
    GHC_ENVIRONMENT,
    GHC_LOCAL_ENVIRONMENT,
    GHC_CONTEXT,
    GHC_CONSTRAINT,
    GHC_EVIDENCE,
    GHC_CONSTRAINT_PLACE,
    GHC_ID,
    GHC_SYNTAX_PLACE,
    GHC_NAME,
    GHC_OCCURRENCE,
    GHC_KNOWN_SPAN,
    GHC_SPAN,
    GHC_TYPE_CONSTRUCTOR,
    GHC_FAMILY,
};

enum {
    GHC_DESCRIPTION_BYTES = 96,
    TAUGHT_CONSTRUCTORS = 2048, /* each is a mark, and below it a byte for the kind */
    TAUGHT_PROBES = 4,
};

/* Tells a constructor's table from all others, wherever its file is loaded. `description` is the offset in it. */
GHC_INLINE __u64 ghc_constructor_mark(__u64 info, __s32 description, __u32 pointers)
{
    return (__u64)(__u32)description << 20 | (info & 0xfff) << 8 | (pointers & 0xff);
}

GHC_INLINE __u64 ghc_taught_index(__u64 mark, __u32 probe)
{
    return ((mark * 0x9e3779b97f4a7c15 >> 40) + probe) % TAUGHT_CONSTRUCTORS;
}

GHC_INLINE __u32 ghc_hash_more(__u32 hash, char character)
{
    return hash * 65599 + (__u8)character;
}

/* The compiler reduces this to a number. */
GHC_INLINE __u32 ghc_hash_of(const char *name)
{
    __u32 hash = 0;
#pragma GCC unroll 16
    for (__u32 i = 0; i < 16; i++)
        if (i < __builtin_strlen(name))
            hash = ghc_hash_more(hash, name[i]);
    return hash;
}

GHC_INLINE enum ghc_kind ghc_kind_of_name(__u32 hash)
{
#define NAMED(name, kind)                                                                                              \
    if (hash == ghc_hash_of(name))                                                                                     \
    return GHC_##kind
    NAMED("FastString", STRING);
    NAMED("Module", MODULE);
    NAMED("RealUnit", UNIT);
    NAMED("ModSummary", MODULE_RECORD);
    NAMED("TcGblEnv", MODULE_RECORD);
    NAMED("ModGuts", MODULE_RECORD);
    NAMED("CgGuts", MODULE_RECORD);
    NAMED("CoreReader", MODULE_RECORD);
    NAMED("NCGConfig", MODULE_RECORD);
    NAMED("Env", ENVIRONMENT);
    NAMED("TcLclEnv", LOCAL_ENVIRONMENT);
    NAMED("DsLclEnv", LOCAL_ENVIRONMENT);
    NAMED("TcLclCtxt", CONTEXT);
    NAMED("CtLocEnv", CONTEXT);
    NAMED("CNonCanonical", CONSTRAINT);
    NAMED("CDictCan", CONSTRAINT);
    NAMED("CIrredCan", CONSTRAINT);
    NAMED("CEqCan", CONSTRAINT);
    NAMED("CTyEqCan", CONSTRAINT);
    NAMED("CFunEqCan", CONSTRAINT);
    NAMED("DictCt", CONSTRAINT);
    NAMED("IrredCt", CONSTRAINT);
    NAMED("EqCt", CONSTRAINT);
    NAMED("CtWanted", EVIDENCE);
    NAMED("CtGiven", EVIDENCE);
    NAMED("CtDerived", EVIDENCE);
    /* The environments in which families are reduced. */
    NAMED("RE", EVIDENCE);
    NAMED("FE", EVIDENCE);
    NAMED("CtLoc", CONSTRAINT_PLACE);
    NAMED("Id", ID);
    NAMED("SrcSpanAnn", SYNTAX_PLACE);
    NAMED("Name", NAME);
    NAMED("OccName", OCCURRENCE);
    NAMED("RealSrcSpan", KNOWN_SPAN);
    NAMED("RealSrcSpan'", SPAN);
    NAMED("TyCon", TYPE_CONSTRUCTOR);
    NAMED("FamilyTyCon", FAMILY);
#undef NAMED
    return GHC_OTHER;
}

/* A description is "ghc:GHC.Types.Var.Id", with or without a version after the package. Modules are often renamed. */
GHC_INLINE enum ghc_kind ghc_kind_of_description(const char text[GHC_DESCRIPTION_BYTES])
{
    if (text[0] != 'g' || text[1] != 'h' || text[2] != 'c' || (text[3] != ':' && (text[3] != '-' || text[4] > '9')))
        return GHC_OTHER;
    __u32 hash = 0;
    for (__u32 i = 4; i < GHC_DESCRIPTION_BYTES && text[i]; i++) {
        /* Negative unless it is a dot. A branch here would multiply the verifier's work. */
        __s64 keep = -(__s64)(__u8)(text[i] ^ '.');
        __asm__ volatile("" : "+r"(keep));
        hash = ghc_hash_more(hash, text[i]) & (__u32)(keep >> 63);
    }
    return ghc_kind_of_name(hash);
}
