#include "userspace/formats/summary_text.h"

#include "userspace/formats/heap_summary.h"
#include "userspace/formats/summary_tables.h"
#include "userspace/formats/summary_waiting.h"
#include "userspace/formats/text.h"
#include "userspace/formats/vitals_output.h"
#include "userspace/model/words.h"
#include "userspace/profile/findings.h"
#include "userspace/profile/moment.h"
#include "userspace/profile/naming_advice.h"
#include "userspace/terminal/width.h"

enum {
    LABEL_COLUMNS = 12,
    VERSIONS_SHOWN = 4,
    SCREEN_LINES = 42,
    BRIEF_ROWS = 5,
    FEWEST_BRIEF_ROWS = 2,
    BRIEF_UNNAMED_PACKAGES = 3,
    BRIEF_UNNAMED_PERCENT = 2,
};

/* Adds to the line, after `separator` unless it is empty. */
#define ADD_PART(screen, separator, ...)                                                                               \
    do {                                                                                                               \
        buffer_printf(&(screen)->line, "%s", (screen)->line.length ? (separator) : "");                                \
        buffer_printf(&(screen)->line, __VA_ARGS__);                                                                   \
    } while (0)

static void end_line(struct summary_screen *screen, const char *label)
{
    if (!screen->line.length)
        return;
    fprintf(screen->out, "%-*s", LABEL_COLUMNS, label);
    text_print_wrapped(screen->out, (const char *)screen->line.bytes, LABEL_COLUMNS, TEXT_COLUMNS);
    screen->line.length = 0;
}

static uint64_t span_ns(const struct summary_screen *screen)
{
    struct time_range span = query_span(&screen->view->query, screen->profile);
    return span.until_ns - span.since_ns;
}

static void print_findings(struct summary_screen *screen, const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        ADD_PART(screen, "", "%s", findings->items[i].text);
        end_line(screen, "Finding");
        ADD_PART(screen, "", "%s", findings->items[i].advice);
        end_line(screen, "Try");
        fputc('\n', screen->out);
    }
}

static void print_program(struct summary_screen *screen)
{
    const struct recording_process *processes = screen->profile->processes.items;
    if (!screen->processes.count)
        return;
    const struct recording_process *first = &processes[screen->processes.items[0]];
    VEC_FOR_EACH (id, &screen->processes)
        first = !first->haskell && processes[*id].haskell ? &processes[*id] : first;
    ADD_PART(screen, "", "%s (pid %u)", first->name, first->pid);
    if (screen->processes.count > 1)
        ADD_PART(screen, " ", "and %s more process%s", units_count(screen->processes.count - 1).text,
                 screen->processes.count > 2 ? "es" : "");
    const char *versions[VERSIONS_SHOWN];
    size_t count = 0;
    VEC_FOR_EACH (id, &screen->processes) {
        const char *version = processes[*id].ghc_version;
        bool skip = !*version || count == VERSIONS_SHOWN;
        for (size_t i = 0; i < count; i++)
            skip |= versions[i] == version;
        if (!skip) {
            versions[count++] = version;
            ADD_PART(screen, ", ", "GHC %s", version);
        }
    }
    if (!count && first->haskell)
        ADD_PART(screen, ", ", "GHC of unknown version");
    if (count == 1 && *first->rts_way)
        ADD_PART(screen, " ", "(%s)", first->rts_way);
    end_line(screen, "Program");
}

static void print_times(struct summary_screen *screen)
{
    const struct summary *summary = screen->summary;
    ADD_PART(screen, "", "%s from %s", units_duration(span_ns(screen)).text,
             moment_text(query_span(&screen->view->query, screen->profile).since_ns).text);
    if (*screen->profile->host)
        ADD_PART(screen, " ", "on %s", screen->profile->host);
    VEC_FOR_EACH (label, &screen->profile->labels)
        ADD_PART(screen, ", ", "%s=%s", label->key, label->value);
    if (!strcmp(screen->profile->sampler, "bpf"))
        ADD_PART(screen, ", ", "by BPF");
    end_line(screen, "Recorded");
    if (!strcmp(screen->profile->sampler, "ptrace"))
        ADD_PART(screen, "", "ptrace; with root, BPF adds kernel frames and the shortest processes, and costs less");
    end_line(screen, "Sampler");

    uint64_t kernel_ns;
    if (screen->profile->period[EVENT_CPU])
        ADD_PART(screen, "", "%s sampled", units_duration(summary->by_event[EVENT_CPU].weight).text);
    if (summary_kernel_cpu_ns(summary, &kernel_ns))
        ADD_PART(screen, ", ", "%s by the kernel's clock", units_duration(kernel_ns).text);
    end_line(screen, "CPU time");
    if (screen->profile->period[EVENT_WALL])
        ADD_PART(screen, "", "%s, summed over threads", units_duration(summary->by_event[EVENT_WALL].weight).text);
    if (summary->hid_managers)
        ADD_PART(screen, " ", "(without the runtime's idle managers)");
    end_line(screen, "Wall time");
}

static void print_samples(struct summary_screen *screen)
{
    const struct summary *summary = screen->summary;
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        uint64_t period = screen->profile->period[event];
        if (!period || !event_is_sampled(event))
            continue;
        ADD_PART(screen, ", ", "%s %s", units_count(summary->by_event[event].samples).text, event_kinds[event].key);
        if (event_measures_time(event) && event != EVENT_PAUSE && !screen->profile->mixed_periods)
            ADD_PART(screen, " ", "at %.0f Hz", 1e9 / (double)period);
        uint64_t samples = summary->by_event[event].samples;
        if (event == EVENT_ALLOC && samples)
            ADD_PART(screen, " ", "(one every %s)", units_bytes(summary->by_event[event].weight / samples).text);
    }
    uint64_t lost = summary_lost(summary);
    ADD_PART(screen, "; ", "%s lost", lost ? units_count(lost).text : "none");
    const char *separator = ": ";
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
        if (summary->counters.lost[loss]) {
            ADD_PART(screen, separator, "%s %s", units_count(summary->counters.lost[loss]).text,
                     loss_words[loss].phrase);
            separator = ", ";
        }
    }
    if (summary->counters.other_ticks)
        ADD_PART(screen, "; ", "%s ticks in other programs", units_count(summary->counters.other_ticks).text);
    end_line(screen, "Samples");
}

static void print_quality(struct summary_screen *screen)
{
    const struct summary *summary = screen->summary;
    if (summary->walked.samples)
        ADD_PART(screen, "", "%s complete, %s named",
                 units_share(summary->by_walk_end[WALK_COMPLETE].samples, summary->walked.samples).text,
                 units_share(summary->named.samples, summary->walked.samples).text);
    const char *separator = "; incomplete: ";
    for (enum walk_end end = WALK_COMPLETE + 1; end < WALK_END_COUNT; end++) {
        if (summary->by_walk_end[end].samples) {
            ADD_PART(screen, separator, "%s %s", units_count(summary->by_walk_end[end].samples).text,
                     walk_end_words[end].phrase);
            separator = ", ";
        }
    }
    end_line(screen, "Stacks");
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        if (summary_shows_activity(summary, activity))
            ADD_PART(screen, ", ", "%s %.1f%%", activity_words[activity].phrase,
                     100 * summary_activity_share(summary, activity));
    if (!event_measures_time(screen->view->event))
        ADD_PART(screen, " ", "(of %s)", summary_weight_word(screen));
    end_line(screen, "Split");
}

static void print_memory(struct summary_screen *screen)
{
    const struct recording_runtime *runtime = &screen->summary->runtime;
    uint64_t bytes;
    if (summary_allocated_bytes(screen->summary, &bytes)) {
        ADD_PART(screen, "", "%s", units_bytes(bytes).text);
        if (span_ns(screen) >= NS_PER_MS)
            ADD_PART(screen, ", ", "%s/s",
                     units_bytes((uint64_t)MIN((double)bytes * 1e9 / (double)span_ns(screen), 1e19)).text);
    }
    end_line(screen, "Allocated");
    const struct vital_signs *signs = vitals_of_summary(screen->summary);
    if (summary_runtime_applies(screen->summary) && runtime->has_collections && !screen->profile->period[EVENT_PAUSE]) {
        ADD_PART(screen, "", "%s collection%s", units_count(runtime->collections).text,
                 runtime->collections == 1 ? "" : "s");
        uint64_t untimed = screen->summary->untimed_collections, timed = runtime->collections - untimed;
        if (untimed)
            ADD_PART(screen, " ", "(%s not timed)", units_count(untimed).text);
        if (timed)
            ADD_PART(screen, ", ", "paused %s in all, %s on average, %s at most",
                     units_duration(runtime->pause_ns).text, units_duration(runtime->pause_ns / timed).text,
                     units_duration(runtime->longest_pause_ns).text);
    } else if (signs) {
        SCOPED_BUFFER struct buffer counts = {0};
        vitals_describe_collections(signs, &counts);
        /* Only BPF can read the counts once more as a process ends. */
        if (counts.length)
            ADD_PART(screen, "", "%s%s", strcmp(screen->profile->sampler, "ptrace") ? "" : "at least ", counts.bytes);
    }
    end_line(screen, "GC");
}

static void print_vitals(struct summary_screen *screen)
{
    const struct vital_signs *signs = vitals_of_summary(screen->summary);
    const struct process_vitals *main = signs ? vital_signs_main(signs) : NULL;
    if (signs)
        vitals_describe_pauses(screen->summary, &screen->line);
    end_line(screen, "Pauses");
    if (!main)
        return;
    vitals_describe_memory(main, &screen->line);
    if (signs->processes.count > 1 && screen->line.length)
        ADD_PART(screen, " ", "(pid %u)", screen->profile->processes.items[main->process].pid);
    end_line(screen, "Memory");
    vitals_describe_capabilities(main, &screen->line);
    end_line(screen, "Cores");
}

static void print_waiting(struct summary_screen *screen)
{
    summary_describe_locks(screen->summary, &screen->line);
    end_line(screen, "Locks");
    summary_describe_reruns(screen->summary, &screen->line);
    end_line(screen, "STM");
}

static void print_minor_build(struct summary_screen *screen)
{
    if (summary_omits_build(screen))
        ADD_PART(screen, "", "%.1f%% of the %s; report --limit 10 has its modules, phases and lines",
                 summary_percent(screen, screen->summary->build.weight), summary_weight_word(screen));
    end_line(screen, "Compiling");
}

/* Packages that have the same remedy share a paragraph. */
static void print_unnamed(struct summary_screen *screen)
{
    SCOPED_VEC summary_groups packages = {0};
    summary_list_unnamed(screen->summary, &packages);
    const char *label = "Unnamed";
    double least = screen->brief ? BRIEF_UNNAMED_PERCENT : SUMMARY_LEAST_PERCENT;
    size_t most = screen->brief ? BRIEF_UNNAMED_PACKAGES : SUMMARY_OTHER_ROWS;
    VEC_FOR_EACH (first, &packages) {
        if (summary_percent(screen, first->unnamed) < least)
            continue;
        const char *advice = naming_advice(screen->profile, first);
        size_t listed = 0;
        VEC_FOR_EACH (package, &packages) {
            if (naming_advice(screen->profile, package) != advice)
                continue;
            if (summary_percent(screen, package->unnamed) >= least && listed++ < most)
                ADD_PART(screen, ", ", "%.1f%% in %s", summary_percent(screen, package->unnamed), package->name);
            package->unnamed = 0;
        }
        ADD_PART(screen, ": ", "%s", advice);
        fputs(*label && !screen->brief ? "\n" : "", screen->out);
        end_line(screen, label);
        label = "";
    }
}

static void print_notes(struct summary_screen *screen)
{
    const struct summary *summary = screen->summary;
    if (text_percent(summary->by_walk_end[WALK_TOO_DEEP].samples, summary->all.samples) >= SUMMARY_LEAST_PERCENT)
        ADD_PART(screen, "",
                 "some stacks were too deep to follow to their root; a larger --stack-bytes follows Haskell recursion "
                 "further");
    end_line(screen, "Note");
    for (enum event event = 0; event < EVENT_COUNT && !screen->profile->folded; event++) {
        SCOPED_FREE char *warning = summary_sparse_warning(event, summary->by_event[event].samples);
        if (warning && (event == screen->view->event || event == EVENT_ALLOC))
            ADD_PART(screen, "", "%s", warning);
        end_line(screen, "Warning");
    }
    VEC_FOR_EACH (note, &screen->profile->notes) {
        ADD_PART(screen, "", "%s", *note);
        end_line(screen, "Note");
    }
}

/* Only -e wall can tell whether they run again. */
static bool has_unexamined_transactions(const struct summary_screen *screen)
{
    const struct symptoms *symptoms = &screen->summary->symptoms;
    const struct process_vitals *main = vital_signs_main(&screen->summary->vitals);
    return !screen->profile->period[EVENT_WALL] && main && main->busy_ns.count > 1 &&
           symptoms_total(symptoms, SYMPTOM_TRANSACTION).ns > symptoms_total(symptoms, SYMPTOM_CPU).ns / 4;
}

static void print_next_steps(struct summary_screen *screen)
{
    if (!screen->brief || !screen->summary->all.samples)
        return;
    if (summary_omits_compiler(screen))
        ADD_PART(screen, "", "ghcprof annotate FILE.hs shows what each of its lines costs to compile");
    else if (has_unexamined_transactions(screen))
        ADD_PART(screen, "", "ghcprof record -e cpu,wall shows whether its transactions conflict");
    else if (summary_has_labels(screen))
        ADD_PART(screen, "", "ghcprof report -f top --by label compares the labels of its threads");
    else
        ADD_PART(screen, "", "ghcprof annotate FUNCTION shows its lines, and report -f tree the call paths");
    end_line(screen, "Next");
    ADD_PART(screen, "", "ghcprof report --limit 10 gives every table, with more rows");
    end_line(screen, "");
}

static void print_folded(struct summary_screen *screen)
{
    ADD_PART(screen, "", "%s %s in folded stacks", units_count(screen->summary->all.weight).text,
             view_unit(screen->view));
    end_line(screen, "Total");
    summary_tables_print(screen);
}

static void print_paragraphs(struct summary_screen *screen, const struct findings *findings)
{
    print_findings(screen, findings);
    print_program(screen);
    if (screen->profile->start_ns)
        print_times(screen);
    print_samples(screen);
    if (screen->summary->all.samples)
        print_quality(screen);
    print_memory(screen);
    print_vitals(screen);
    print_waiting(screen);
    print_minor_build(screen);
    vitals_print_worst_pauses(screen->summary, screen->out);
    summary_tables_print(screen);
    fputs(screen->brief && screen->summary->all.samples ? "\n" : "", screen->out);
    if (!summary_omits_compiler(screen))
        print_unnamed(screen);
    print_notes(screen);
    print_next_steps(screen);
}

static bool print_if_it_fits(struct summary_screen *screen, const struct findings *findings)
{
    SCOPED_FREE char *text = NULL;
    size_t length, lines = 0;
    FILE *out = screen->out, *trial = open_memstream(&text, &length);
    if (!trial)
        return false;
    screen->out = trial;
    print_paragraphs(screen, findings);
    fclose(trial);
    screen->out = out;
    for (size_t i = 0; i < length; i++)
        lines += text[i] == '\n';
    if (lines <= SCREEN_LINES)
        fwrite(text, 1, length, out);
    return lines <= SCREEN_LINES;
}

/* A build's tables are its answer, so they keep their rows however many they are. */
static void print_recording(struct summary_screen *screen)
{
    SCOPED(findings_deinit) struct findings findings;
    findings_init(&findings, screen->summary);
    screen->brief = !screen->view->query.has_limit;
    screen->brief_rows = BRIEF_ROWS;
    bool may_shrink = screen->brief && !summary_shows_build(screen);
    for (; may_shrink && screen->brief_rows > FEWEST_BRIEF_ROWS; screen->brief_rows--)
        if (print_if_it_fits(screen, &findings))
            return;
    print_paragraphs(screen, &findings);
}

static void print_heap(struct summary_screen *screen)
{
    heap_summary_print_suspects(screen->profile, screen->out);
    print_program(screen);
    ADD_PART(screen, "", "%s", moment_text(screen->profile->end_ns).text);
    if (*screen->profile->host)
        ADD_PART(screen, " ", "on %s", screen->profile->host);
    end_line(screen, "Taken");
    heap_summary_print_memory(screen->profile, screen->out);
    summary_tables_print(screen);
    print_unnamed(screen);
    print_notes(screen);
}

void summary_print(const struct summary *summary, FILE *out)
{
    struct summary_screen screen = {
        .out = out, .summary = summary, .view = summary->view, .profile = summary->view->profile};
    summary_list_processes(summary, &screen.processes);
    if (screen.profile->folded)
        print_folded(&screen);
    else if (screen.view->event == EVENT_LIVE)
        print_heap(&screen);
    else
        print_recording(&screen);
    VEC_DEINIT(&screen.processes);
    buffer_deinit(&screen.line);
}
