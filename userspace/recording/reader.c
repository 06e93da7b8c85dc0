#include "userspace/recording/reader.h"

#include "base/buffer.h"
#include "userspace/recording/wire.h"

#include <errno.h>
#include <zstd.h>

struct recording_reader {
    struct recording_decoder decoder;
    ZSTD_DCtx *decompressor;
    bool seen_header;
    uint64_t since_ns, until_ns;
    struct buffer stored, plain;
    /* Under a time limit: chunks of definitions, with their headers, that no wanted sample has needed yet. */
    struct buffer deferred;
};

struct source {
    FILE *stream;
    uint64_t position;
    bool ended;
};

struct recording_reader *recording_reader_create(const struct recording_visitor *visitor)
{
    struct recording_reader *reader = xcalloc(1, sizeof(*reader));
    reader->decoder.visitor = *visitor;
    reader->decompressor = ZSTD_createDCtx();
    if (!reader->decompressor)
        abort();
    return reader;
}

void recording_reader_destroy(struct recording_reader *reader)
{
    if (!reader)
        return;
    recording_decoder_deinit(&reader->decoder);
    ZSTD_freeDCtx(reader->decompressor);
    buffer_deinit(&reader->stored);
    buffer_deinit(&reader->plain);
    buffer_deinit(&reader->deferred);
    free(reader);
}

void recording_reader_limit(struct recording_reader *reader, uint64_t since_ns, uint64_t until_ns)
{
    reader->since_ns = since_ns;
    reader->until_ns = until_ns;
}

bool recording_starts_with(int byte)
{
    return byte == (unsigned char)RECORDING_MAGIC[0];
}

static bool take(struct source *source, void *into, size_t length)
{
    size_t got = length ? fread(into, 1, length, source->stream) : 0;
    source->position += got;
    source->ended = got < length;
    return !source->ended;
}

/* Reads the last byte, since a seek past the end of a file succeeds. */
static bool skip(struct source *source, size_t length, void *scratch)
{
    if (length < 2 || fseek(source->stream, (long)length - 1, SEEK_CUR))
        return take(source, scratch, length);
    source->position += length - 1;
    return take(source, scratch, 1);
}

static struct error *decode(struct recording_reader *reader, const struct chunk_header *header, const uint8_t *stored)
{
    uint8_t *plain = buffer_reserve(&reader->plain, header->plain_bytes + 1);
    if (ZSTD_decompressDCtx(reader->decompressor, plain, header->plain_bytes, stored, header->stored_bytes) !=
        header->plain_bytes)
        return error_create(ERROR_DAMAGED, "a chunk does not decompress");
    return recording_decode_chunk(&reader->decoder, plain, header->plain_bytes);
}

static struct error *decode_deferred(struct recording_reader *reader)
{
    struct cursor cursor = cursor_over(reader->deferred.bytes, reader->deferred.length);
    reader->deferred.length = 0;
    struct chunk_header header;
    const uint8_t *stored;
    while (CURSOR_READ(&cursor, &header) && cursor_take(&cursor, header.stored_bytes, &stored))
        TRY(decode(reader, &header, stored));
    return NULL;
}

static bool outside_limit(const struct recording_reader *reader, const struct chunk_header *header)
{
    uint64_t offset_ns = reader->decoder.clock_offset_ns;
    return header->last_ns + offset_ns < reader->since_ns ||
           (reader->until_ns && header->first_ns + offset_ns >= reader->until_ns);
}

static struct error *read_payload(struct recording_reader *reader, struct source *source,
                                  const struct chunk_header *header)
{
    if (chunk_header_crc(header) != header->header_crc)
        return error_create(ERROR_DAMAGED, "a chunk's header fails its checksum");
    if (header->stored_bytes > RECORDING_MAX_CHUNK_BYTES || header->plain_bytes > RECORDING_MAX_CHUNK_BYTES)
        return error_create(ERROR_DAMAGED, "a chunk is larger than %d MiB", RECORDING_MAX_CHUNK_BYTES >> 20);
    uint8_t *stored = buffer_reserve(&reader->stored, header->stored_bytes + 1);
    if (header->kind == CHUNK_EVENTS && outside_limit(reader, header)) {
        skip(source, header->stored_bytes, stored);
        return NULL;
    }
    if (!take(source, stored, header->stored_bytes))
        return NULL;
    if (wire_crc(stored, header->stored_bytes) != header->payload_crc)
        return error_create(ERROR_DAMAGED, "a chunk fails its checksum");

    switch (header->kind) {
    case CHUNK_SEGMENT:
        reader->deferred.length = 0;
        return decode(reader, header, stored);
    case CHUNK_DEFINITIONS:
        buffer_append(&reader->deferred, header, sizeof(*header));
        buffer_append(&reader->deferred, stored, header->stored_bytes);
        if ((reader->since_ns || reader->until_ns) && reader->deferred.length < RECORDING_MAX_CHUNK_BYTES)
            return NULL;
        return decode_deferred(reader);
    case CHUNK_EVENTS:
        TRY(decode_deferred(reader));
        return decode(reader, header, stored);
    case CHUNK_END:
        return NULL;
    default:
        reader->decoder.unknown |= 1U << UNKNOWN_RECORDS;
        return NULL;
    }
}

static struct error *check_file_header(struct recording_reader *reader, const struct file_header *header)
{
    if (header->version > RECORDING_VERSION)
        return error_create(ERROR_FAILURE,
                            "it has recording format version %u, and this ghcprof reads up to version %d; "
                            "use a newer ghcprof",
                            header->version, RECORDING_VERSION);
    if (!header->version)
        return error_create(ERROR_DAMAGED, "there is no format version 0");
    reader->seen_header = true;
    reader->decoder.version = header->version;
    reader->decoder.in_segment = false;
    return NULL;
}

/* Reads a file header or a chunk. */
static struct error *read_piece(struct recording_reader *reader, struct source *source, bool *is_end)
{
    union {
        struct file_header file;
        struct chunk_header chunk;
        uint8_t bytes[sizeof(struct chunk_header)];
    } header;
    uint64_t start = source->position;
    take(source, &header, sizeof(header.file));
    bool has_magic = !memcmp(header.bytes, RECORDING_MAGIC, MIN(source->position - start, sizeof(header.file.magic)));
    if (!has_magic && !reader->seen_header)
        return error_create(ERROR_FAILURE, "it is not a ghcprof recording");
    if (source->ended)
        return NULL;
    if (has_magic)
        return check_file_header(reader, &header.file);
    if (!take(source, header.bytes + sizeof(header.file), sizeof(header) - sizeof(header.file)))
        return NULL;
    *is_end = header.chunk.kind == CHUNK_END;
    return read_payload(reader, source, &header.chunk);
}

struct error *recording_read(struct recording_reader *reader, FILE *stream, struct recording_extent *extent)
{
    struct source source = {.stream = stream};
    *extent = (struct recording_extent){0};
    for (;;) {
        bool is_end = false;
        TRY(read_piece(reader, &source, &is_end));
        if (source.ended)
            break;
        extent->whole_bytes = source.position;
        extent->finished = is_end;
        extent->unknown = reader->decoder.unknown;
    }
    extent->cut = source.position > extent->whole_bytes;
    return ferror(stream) ? error_from_errno(errno, "cannot read it") : NULL;
}
