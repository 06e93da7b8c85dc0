#include "userspace/profile/symptoms.h"

#include "userspace/model/build_keys.h"
#include "userspace/profile/dispatch.h"
#include "userspace/profile/vital_signs.h"

enum {
    MAX_THREADS = 1024,
    MAX_HEAP_POINTS = 256,
};

struct location_traits {
    const char *class_name;
    uint8_t dispatch; /* enum dispatch_part */
    bool is_haskell, is_update, is_bytecode, is_transaction, is_gc_wait, is_lock_wait, is_off_cpu;
};

static bool is_gc_wait(const char *function)
{
    static const char *const functions[] = {"sched_yield", "__sched_yield",       "yieldThread", "waitForGcThreads",
                                            "requestSync", "shutdown_gc_threads", "any_work"};
    for (size_t i = 0; i < ARRAY_LENGTH(functions); i++)
        if (!strcmp(function, functions[i]))
            return true;
    return false;
}

static void learn_locations(struct symptoms *symptoms)
{
    const struct profile *profile = symptoms->owners_view->profile;
    if (symptoms->location_generation != profile->location_generation)
        symptoms->traits.count = 0;
    symptoms->location_generation = profile->location_generation;
    while (symptoms->traits.count < profile->locations.count) {
        const struct name *name = &profile->locations.items[symptoms->traits.count].name;
        struct location_traits traits = {.is_haskell = name->kind == NAME_HASKELL};
        traits.dispatch = dispatch_part_of(name, view_is_own(symptoms->owners_view, name), &traits.class_name);
        if (!traits.is_haskell) {
            traits.is_update = strstr(name->raw, "upd_frame");
            traits.is_bytecode = !strcmp(name->function, "[bytecode]");
            traits.is_transaction = !strcmp(name->function, "[atomically]");
            traits.is_lock_wait = !strcmp(name->function, WAIT_FOR_LOCK);
            traits.is_off_cpu = !strcmp(name->function, "[off CPU]");
            traits.is_gc_wait = is_gc_wait(name->function);
        }
        symptoms->any_bytecode |= traits.is_bytecode;
        symptoms->any_transaction |= traits.is_transaction;
        VEC_PUSH(&symptoms->traits, traits);
    }
}

static struct process_symptoms *process_of(struct symptoms *symptoms, uint32_t process)
{
    uint64_t *number = map_upsert(&symptoms->process_index, process, NULL);
    if (!*number) {
        VEC_PUSH(&symptoms->processes, (struct process_symptoms){.process = process});
        *number = symptoms->processes.count;
    }
    return &symptoms->processes.items[*number - 1];
}

static void add_load(struct load_symptoms *load, const struct recording_vitals *vitals)
{
    load->ended = !vitals->resident_bytes;
    if (!vitals->capability_count || !vitals->resident_bytes)
        return;
    double jobs = (double)vitals->running_threads + (double)vitals->runnable_threads + (double)vitals->sparks;
    load->readings++;
    load->ns += vitals->interval_ns;
    load->no_work_ns += jobs == 0 ? vitals->interval_ns : 0;
    load->one_job_ns += jobs == 1 ? vitals->interval_ns : 0;
    load->capability_ns += vitals->capability_count * (double)vitals->interval_ns;
    load->idle_capability_ns += MAX(vitals->capability_count - jobs, 0.0) * (double)vitals->interval_ns;
}

static void add_heap_point(struct process_symptoms *process, const struct recording_vitals *vitals)
{
    struct heap_point *points = process->heap.items;
    size_t count = process->heap.count;
    if (!vitals->live_bytes || (count && vitals->time_ns < points[count - 1].time_ns + process->heap_step_ns))
        return;
    if (count == MAX_HEAP_POINTS) {
        process->heap.count /= 2;
        for (size_t i = 0; i < process->heap.count; i++)
            points[i] = points[2 * i];
        process->heap_step_ns = (vitals->time_ns - points[0].time_ns) / process->heap.count;
    }
    VEC_PUSH(&process->heap, (struct heap_point){vitals->time_ns, vitals->live_bytes, vitals->major_live_bytes});
}

void symptoms_begin_update(struct symptoms *symptoms)
{
    const struct view *view = symptoms->owners_view;
    learn_locations(symptoms);
    symptoms->module_key = profile_find_key(view->profile, TAG_COMPILED_MODULE);
    struct time_range range = query_time_range(&view->query, view->profile);
    VEC_FOR_EACH (vitals, &view->profile->vitals) {
        if (!vital_signs_selects(view->profile, &view->query, range, vitals->process, vitals->time_ns))
            continue;
        add_load(&process_of(symptoms, vitals->process)->load, vitals);
        add_heap_point(process_of(symptoms, vitals->process), vitals);
    }
}

static void load_stack(struct symptoms *symptoms, const struct profile_sample *sample)
{
    VEC_RESERVE(&symptoms->stack, sample->depth);
    profile_stack(symptoms->owners_view->profile, sample, symptoms->stack.items);
    symptoms->stack.count = sample->depth;
}

static const struct location_traits *traits_at(const struct symptoms *symptoms, size_t frame)
{
    return &symptoms->traits.items[symptoms->stack.items[frame]];
}

#define BIT(symptom) (1U << (symptom))

/* A library's own overloaded function, such as nub, is not one that the user can have specialised. */
static bool is_called_by_library(struct symptoms *symptoms, const struct profile_sample *sample)
{
    load_stack(symptoms, sample);
    for (size_t frame = sample->depth - 1; frame-- && !traits_at(symptoms, frame)->is_update;)
        if (traits_at(symptoms, frame)->is_haskell)
            return traits_at(symptoms, frame)->dispatch == DISPATCH_LIBRARY;
    return false;
}

static uint32_t symptoms_of_collection(struct symptoms *symptoms, const struct profile_sample *sample)
{
    uint32_t found = BIT(SYMPTOM_GC);
    load_stack(symptoms, sample);
    for (size_t frame = sample->caller_depth; frame < sample->depth; frame++)
        found |= traits_at(symptoms, frame)->is_gc_wait ? BIT(SYMPTOM_GC_WAIT) : 0;
    return found;
}

static uint32_t symptoms_of_cpu(struct symptoms *symptoms, const struct profile_sample *sample, uint32_t running)
{
    const struct profile *profile = symptoms->owners_view->profile;
    bool compiling = symptoms->module_key != RECORDING_NONE && profile_key_value(profile, sample, symptoms->module_key);
    uint32_t found = BIT(SYMPTOM_CPU) | (compiling ? BIT(SYMPTOM_COMPILING) : 0);
    if (sample->activity == ACTIVITY_GC)
        return found | symptoms_of_collection(symptoms, sample);
    if (symptoms->any_bytecode || symptoms->any_transaction) {
        load_stack(symptoms, sample);
        bool in_compiled_code = false;
        for (size_t frame = sample->depth; frame--;) {
            const struct location_traits *traits = traits_at(symptoms, frame);
            in_compiled_code |= traits->is_haskell;
            found |= traits->is_bytecode && !in_compiled_code && !compiling ? BIT(SYMPTOM_BYTECODE) : 0;
            found |= traits->is_transaction ? BIT(SYMPTOM_TRANSACTION) : 0;
        }
    }
    switch (running == RECORDING_NONE ? DISPATCH_NONE : symptoms->traits.items[running].dispatch) {
    case DISPATCH_LOOKUP:
        return found | BIT(is_called_by_library(symptoms, sample) ? SYMPTOM_LIBRARY_LOOKUP : SYMPTOM_LOOKUP);
    case DISPATCH_OVERHEAD:
        return found | BIT(SYMPTOM_OVERHEAD);
    case DISPATCH_OWN:
        return found | BIT(SYMPTOM_OWN_CODE);
    case DISPATCH_LIBRARY:
        return found | BIT(SYMPTOM_LIBRARY);
    default:
        return found;
    }
}

static uint32_t symptoms_of_wall(struct symptoms *symptoms, const struct profile_sample *sample)
{
    const char *role = profile_role(symptoms->owners_view->profile, sample);
    bool working = sample->activity != ACTIVITY_BLOCKED && sample->activity != ACTIVITY_UNSAMPLED;
    uint32_t found = strcmp(role, ROLE_OF_HOLDER) ? 0 : BIT(SYMPTOM_LOCK_HELD) | BIT(SYMPTOM_WORKING);
    if (sample->activity == ACTIVITY_BLOCKED && sample->depth) {
        load_stack(symptoms, sample);
        working = traits_at(symptoms, sample->depth - 1)->is_off_cpu;
        found |= traits_at(symptoms, sample->depth - 1)->is_lock_wait ? BIT(SYMPTOM_LOCK_WAIT) : 0;
    }
    if (working && sample->activity != ACTIVITY_GC)
        found |= BIT(SYMPTOM_RUNNING) | (strcmp(role, ROLE_OF_RERUN) ? 0 : BIT(SYMPTOM_RERUN));
    return found | (working ? BIT(SYMPTOM_WORKING) : 0);
}

static uint32_t symptoms_of_pause(const struct profile_sample *sample)
{
    if (sample->activity == ACTIVITY_C || sample->activity == ACTIVITY_KERNEL || sample->activity == ACTIVITY_BLOCKED)
        return BIT(SYMPTOM_HOLDS_UP) | BIT(SYMPTOM_HOLDS_UP_IN_C);
    return sample->activity == ACTIVITY_HASKELL ? BIT(SYMPTOM_HOLDS_UP) : 0;
}

static struct owner_symptoms *owner_of(struct symptoms *symptoms, struct process_symptoms *process, uint32_t frame)
{
    uint64_t *number = map_upsert(&symptoms->owner_index, (uint64_t)process->process << 32 | frame, NULL);
    if (!*number) {
        VEC_PUSH(&process->owners, (struct owner_symptoms){.frame = frame});
        *number = process->owners.count;
    }
    return &process->owners.items[*number - 1];
}

static void add_to_sums(struct symptom_sum *sums, uint32_t found, uint64_t ns, bool guessed)
{
    for (; found; found &= found - 1) {
        sums[__builtin_ctz(found)].ns += ns;
        sums[__builtin_ctz(found)].samples++;
        sums[__builtin_ctz(found)].guessed_ns += guessed ? ns : 0;
    }
}

static void add_lookup(struct owner_symptoms *owner, const char *class_name)
{
    VEC_FOR_EACH (each, &owner->classes) {
        if (!strcmp(each->name, class_name)) {
            each->samples++;
            return;
        }
    }
    VEC_PUSH(&owner->classes, (struct class_lookups){class_name, 1});
}

void symptoms_add(struct symptoms *symptoms, const struct profile_sample *sample, const struct view_stack *owned)
{
    struct view *view = symptoms->owners_view;
    if (view->profile->folded || !view->profile->processes.items[sample->process].haskell)
        return;
    uint32_t found = sample->event == EVENT_WALL    ? symptoms_of_wall(symptoms, sample)
                     : sample->event == EVENT_PAUSE ? symptoms_of_pause(sample)
                                                    : 0;
    if (!found && sample->event != EVENT_CPU)
        return;
    struct view_stack stack = owned ? *owned : view_stack(view, sample);
    struct process_symptoms *process = process_of(symptoms, sample->process);
    if (sample->event == EVENT_CPU) {
        found = symptoms_of_cpu(symptoms, sample, stack.running);
        if (sample->thread && sample->activity != ACTIVITY_GC && process->thread_cpu_ns.count < MAX_THREADS)
            *map_upsert(&process->thread_cpu_ns, sample->thread, NULL) += sample->weight;
    }
    add_to_sums(process->sums, found, sample->weight, stack.guessed);
    uint32_t frame = stack.frames[stack.leaf];
    if (view->frames.items[frame].kind != NAME_HASKELL)
        return;
    struct owner_symptoms *owner = owner_of(symptoms, process, frame);
    add_to_sums(owner->sums, found, sample->weight, stack.guessed);
    if (found & BIT(SYMPTOM_LOOKUP))
        add_lookup(owner, symptoms->traits.items[stack.running].class_name);
}

void symptoms_deinit(struct symptoms *symptoms)
{
    VEC_FOR_EACH (process, &symptoms->processes) {
        VEC_FOR_EACH (owner, &process->owners)
            VEC_DEINIT(&owner->classes);
        VEC_DEINIT(&process->owners);
        VEC_DEINIT(&process->heap);
        map_deinit(&process->thread_cpu_ns);
    }
    VEC_DEINIT(&symptoms->processes);
    VEC_DEINIT(&symptoms->traits);
    VEC_DEINIT(&symptoms->stack);
    map_deinit(&symptoms->process_index);
    map_deinit(&symptoms->owner_index);
}

static int compare_culprits(const void *a, const void *b)
{
    const struct culprit *first = a, *second = b;
    return COMPARE(second->ns, first->ns) ?: strcmp(first->name, second->name);
}

void symptoms_sort_culprits(culprit_list *list)
{
    VEC_SORT(list, compare_culprits);
}

void symptoms_list_culprits(const struct symptoms *symptoms, const struct process_symptoms *process,
                            enum symptom symptom, culprit_list *list)
{
    SCOPED_MAP struct map numbers = {0};
    VEC_FOR_EACH (each, &symptoms->processes) {
        VEC_FOR_EACH (owner, &each->owners) {
            if ((process && each != process) || !owner->sums[symptom].ns)
                continue;
            uint64_t *number = map_upsert(&numbers, owner->frame, NULL);
            if (!*number) {
                VEC_PUSH(list, (struct culprit){.name = symptoms->owners_view->frames.items[owner->frame].name});
                *number = list->count;
            }
            list->items[*number - 1].ns += owner->sums[symptom].ns;
            list->items[*number - 1].guessed_ns += owner->sums[symptom].guessed_ns;
        }
    }
    symptoms_sort_culprits(list);
}

struct symptom_sum symptoms_total(const struct symptoms *symptoms, enum symptom symptom)
{
    struct symptom_sum total = {0};
    VEC_FOR_EACH (process, &symptoms->processes) {
        total.ns += process->sums[symptom].ns;
        total.samples += process->sums[symptom].samples;
    }
    return total;
}
