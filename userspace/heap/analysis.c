#include "userspace/heap/analysis.h"

#include "userspace/heap/suspects.h"

void heap_analyse(const struct heap_image *image, const struct heap_roots *roots, struct heap_analysis *analysis)
{
    SCOPED(heap_graph_deinit) struct heap_graph graph;
    heap_graph_init(&graph, image, roots, analysis);
    SCOPED(heap_paths_deinit) struct heap_paths paths;
    heap_paths_init(&paths, &graph);
    heap_suspects_find(&graph, &paths, roots);
    heap_paths_export(&paths, analysis);
}

bool heap_analysis_is_sound(const struct heap_analysis *analysis)
{
    uint32_t classes = analysis->class_count, paths = analysis->path_count;
    bool sound = classes <= HEAP_MAX_CLASSES && paths <= HEAP_MAX_PATHS &&
                 analysis->suspect_count <= HEAP_MAX_SUSPECTS && analysis->pinning_path < paths;
    for (uint32_t i = 0; sound && i < classes; i++)
        sound = memchr(analysis->classes[i].name, 0, sizeof(analysis->classes[i].name));
    for (uint32_t i = 1; sound && i < paths; i++) {
        uint32_t depth = 0;
        for (uint32_t at = i; sound && at; at = analysis->paths[at].parent)
            sound = analysis->paths[at].parent < at && analysis->paths[at].class < classes && ++depth <= HEAP_MAX_DEPTH;
    }
    for (uint32_t i = 0; sound && i < analysis->suspect_count; i++) {
        const struct heap_suspect *suspect = &analysis->suspects[i];
        sound = suspect->kind < SUSPECT_KIND_COUNT && suspect->path < paths && suspect->class < classes &&
                suspect->holder < classes && suspect->applied < classes;
    }
    return sound;
}

uint64_t heap_analysis_memory_bytes(const struct heap_image *image)
{
    enum {
        USUAL_OBJECT_BYTES = 24,
        BYTES_FOR_EACH = 28,
        FIXED_BYTES = 32 << 20,
    };
    uint64_t small = image->kind_bytes[BLOCK_OBJECTS] + image->kind_bytes[BLOCK_PINNED];
    return small / USUAL_OBJECT_BYTES * BYTES_FOR_EACH + FIXED_BYTES;
}
