/* The bytes of a recording, shared by its writer and its reader. docs/recording-format.md describes them. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <zlib.h>

#define RECORDING_MAGIC "\211GHCPROF"

enum {
    RECORDING_VERSION = 2,
    RECORDING_MAX_CHUNK_BYTES = 16 << 20, /* compressed or not */
    RECORDING_MAX_DEPTH = 1 << 20,
    RECORDING_MAX_TEXT_BYTES = 64 << 10,
    RECORDING_MAX_LABELS = 64,     /* of a segment */
    RECORDING_MAX_IDS = 16 << 20,  /* of one kind in a segment */
    RECORDING_MAX_LANES = 1 << 17, /* in a chunk */
};

struct file_header {
    char magic[8];
    uint32_t version;
};

enum chunk_kind {
    CHUNK_SEGMENT = 1,
    CHUNK_DEFINITIONS,
    CHUNK_EVENTS,
    CHUNK_END,
};

struct __attribute__((packed)) chunk_header {
    uint32_t kind;
    uint32_t stored_bytes, plain_bytes;
    uint32_t payload_crc;       /* of the stored bytes */
    uint64_t first_ns, last_ns; /* of the events in it, on the monotonic clock */
    uint32_t header_crc;        /* of the fields above */
};

_Static_assert(sizeof(struct file_header) == 12 && sizeof(struct chunk_header) == 36, "stored in files");

enum record_kind {
    RECORD_SEGMENT = 1,
    RECORD_STRING,
    RECORD_FILE,
    RECORD_PROCESS,
    RECORD_LOCATION,
    RECORD_NOTE,
    RECORD_SAMPLE,
    RECORD_COUNTERS,
    RECORD_RUNTIME,
    RECORD_OWN_USER,
    RECORD_OWN_NAME,
    RECORD_HEAP,
    RECORD_SUSPECT,
    RECORD_VITALS,
    RECORD_PAUSE,
};

static inline uint32_t wire_crc(const void *bytes, size_t length)
{
    return (uint32_t)crc32_z(0, bytes, length);
}

static inline uint32_t chunk_header_crc(const struct chunk_header *header)
{
    return wire_crc(header, offsetof(struct chunk_header, header_crc));
}

/* Whoever closes a file appends this, by which a reader tells a finished recording from one cut between chunks. */
static inline struct chunk_header chunk_end_mark(void)
{
    struct chunk_header header = {.kind = CHUNK_END};
    header.header_crc = chunk_header_crc(&header);
    return header;
}

/* A signed difference, folded so that small ones of either sign are short varints. */
static inline uint64_t wire_zigzag(uint64_t difference)
{
    return difference << 1 ^ (0 - (difference >> 63));
}

static inline uint64_t wire_unzigzag(uint64_t value)
{
    return value >> 1 ^ (0 - (value & 1));
}
