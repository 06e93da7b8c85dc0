/* Findings about the heap and its collector. */
#include "userspace/profile/finding_rules.h"
#include "userspace/system/units.h"

enum {
    LARGE_NURSERY_BYTES = 24 << 20,
    LITTLE_LIVE_BYTES = 512 << 10,
    LEAST_GROWTH_BYTES = 32 << 20,
    LEAST_GROWTH_SECONDS = 5,
    LEAST_RISES = 2, /* from one major collection to the next */
    STRETCHES = 4,
};

#define LEAST_GC_SHARE 0.5
/* Of one core. Below it, the collections of a program that mostly sleeps do no harm. */
#define LEAST_GC_LOAD 0.1
#define LEAST_GROWTH_FACTOR 1.5

/* Of all its capabilities together; 0 if it is not known. */
static uint64_t nursery_bytes(const struct examined_process *examined)
{
    uint64_t collections = process_vitals_collections(examined->vitals);
    return collections ? examined->summary->processes.items[examined->symptoms->process].allocated_bytes / collections
                       : 0;
}

static const char *collector_advice(const struct examined_process *examined)
{
    const struct process_vitals *vitals = examined->vitals;
    bool has_little_to_copy = vitals->major_live.peak_bytes && vitals->major_live.peak_bytes < LITTLE_LIVE_BYTES &&
                              2 * vitals->parallel_collections > process_vitals_collections(vitals);
    if (has_little_to_copy || examined_share(examined, SYMPTOM_GC_WAIT, SYMPTOM_GC) >= 0.5)
        return "Its threads mostly wait for one another there. Run with +RTS -A64m -qg, or with a smaller -N. "
               "ghcprof record -e pause shows whether one thread holds up the rest.";
    if (nursery_bytes(examined) >= LARGE_NURSERY_BYTES * MAX(vitals->busy_ns.count, (size_t)1))
        return "The nursery is large already, so keep less alive: ghcprof heap shows what is. +RTS -F4 trades more "
               "memory for fewer major collections.";
    if (vitals->generation_count > 1 &&
        4 * vitals->collections[vitals->generation_count - 1] > 3 * process_vitals_collections(vitals))
        return "Nearly all its collections are major. Remove calls of performGC, or if the program is often idle, "
               "run with +RTS -Iw60.";
    return "Run with +RTS -A64m, so that less is still alive at each collection. If that is not enough, ghcprof heap "
           "shows what stays alive.";
}

bool finding_of_collector(const struct examined_process *examined, struct finding *finding)
{
    finding->share = examined_share(examined, SYMPTOM_GC, SYMPTOM_CPU);
    if (!examined_has_worked(examined) || finding->share < LEAST_GC_SHARE ||
        examined_ns(examined, SYMPTOM_GC) < LEAST_GC_LOAD * (double)examined->vitals->covered_ns)
        return false;
    struct buffer text = {0};
    buffer_printf(&text, "%.0f%% of the CPU time goes to the garbage collector", 100 * finding->share);
    if (examined->vitals->major_live.peak_bytes)
        buffer_printf(&text, ", with up to %s alive", units_bytes(examined->vitals->major_live.peak_bytes).text);
    buffer_printf(&text, ".");
    finding->text = finding_take_text(&text);
    finding->advice = xstrdup(collector_advice(examined));
    return true;
}

/* What major collections left, which is the only size without garbage. */
struct growth {
    struct heap_point first, last;
    size_t rises;
    bool fell;
};

/* A program that ends lets go of everything, so a peak in its last tenth counts as its end. */
static size_t last_point(const struct process_symptoms *process)
{
    size_t last = process->heap.count - 1;
    for (size_t i = last; i-- > process->heap.count * 9 / 10;)
        last = process->heap.items[i].live_bytes > process->heap.items[last].live_bytes ? i : last;
    return last;
}

static struct growth growth_of(const struct heap_point *points, size_t last)
{
    struct growth growth = {0};
    uint64_t peak_bytes = 0;
    for (const struct heap_point *point = points; point <= points + last; point++) {
        if (!point->major_live_bytes || point->major_live_bytes == growth.last.major_live_bytes)
            continue;
        growth.first = growth.first.major_live_bytes ? growth.first : *point;
        growth.rises += peak_bytes && point->major_live_bytes > peak_bytes;
        growth.fell |= point->major_live_bytes < peak_bytes - peak_bytes / 10 && peak_bytes >= LEAST_GROWTH_BYTES;
        peak_bytes = MAX(peak_bytes, point->major_live_bytes);
        growth.last = *point;
    }
    return growth;
}

/* A program that loads its data and then works on it grows only at first. */
static bool grows_throughout(const struct heap_point *points, size_t last)
{
    double least = ((double)points[last].live_bytes - (double)points[0].live_bytes) / STRETCHES / 3;
    for (size_t i = 0; i < STRETCHES; i++) {
        size_t from = last * i / STRETCHES, to = last * (i + 1) / STRETCHES;
        if ((double)points[to].live_bytes - (double)points[from].live_bytes < MAX(least, 1.0))
            return false;
    }
    return true;
}

/* A job that works without a break and then exits may rightly gather its results until then. */
static bool is_batch_job(const struct load_symptoms *load)
{
    return load->ended && load->no_work_ns < load->ns / 10;
}

bool finding_of_growth(const struct examined_process *examined, struct finding *finding)
{
    if (!examined->symptoms->heap.count || is_batch_job(&examined->symptoms->load))
        return false;
    const struct heap_point *points = examined->symptoms->heap.items;
    size_t last = last_point(examined->symptoms);
    struct growth growth = growth_of(points, last);
    /* A compiler keeps every module that it has compiled. */
    if (growth.rises < LEAST_RISES || growth.fell || examined_share(examined, SYMPTOM_COMPILING, SYMPTOM_CPU) > 0.1)
        return false;
    uint64_t from = growth.first.major_live_bytes, to = growth.last.major_live_bytes;
    uint64_t start_ns = points[0].time_ns, span_ns = points[last].time_ns - start_ns;
    /* A major collection comes when the heap has doubled, so steady growth brings one in the last half or so. */
    if (span_ns < LEAST_GROWTH_SECONDS * NS_PER_SECOND || growth.last.time_ns - start_ns < span_ns / 5 * 2 ||
        to < from + LEAST_GROWTH_BYTES || (double)to < LEAST_GROWTH_FACTOR * (double)from ||
        !grows_throughout(points, last))
        return false;
    finding->share = finding_ratio((double)(to - from), (double)to);
    finding->text =
        xasprintf("The live heap grew from %s to %s in %s, and was still growing at the end: %.0f%% of it is new.",
                  units_bytes(from).text, units_bytes(to).text,
                  units_duration(growth.last.time_ns - growth.first.time_ns).text, 100 * finding->share);
    finding->advice = xstrdup("Unless it is meant to keep more and more, that is a leak. ghcprof heap, with -p PID or "
                              "the command, shows what holds the memory.");
    return true;
}
