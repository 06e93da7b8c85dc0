#include "symbolize/client/answers.h"

#include "base/text.h"

enum {
    MAX_STRUCTURE_BYTES = 4096
};

/* Reading a bool that holds any other byte is undefined. */
static bool is_bool(const bool *value)
{
    uint8_t byte;
    memcpy(&byte, value, 1);
    return byte <= 1;
}

static bool clean_text(char *text, size_t capacity)
{
    return memchr(text, 0, capacity) && text_clean(text);
}

static bool layout_is_small(const struct rts_layout *layout)
{
    uint16_t offsets[sizeof(*layout) / sizeof(uint16_t)];
    memcpy(offsets, layout, sizeof(offsets));
    for (size_t i = 0; i < ARRAY_LENGTH(offsets); i++)
        if (offsets[i] >= MAX_STRUCTURE_BYTES)
            return false;
    return true;
}

bool answer_take_file_info(struct cursor *reply, struct file_info *info)
{
    if (!CURSOR_READ(reply, info) || info->segment_count > FILE_MAX_SEGMENTS)
        return false;
    for (size_t i = 0; i < FILE_MAX_SEGMENTS; i++)
        if (!is_bool(&info->segments[i].executable) || !is_bool(&info->segments[i].writable))
            return false;
    struct rts_info *rts = &info->rts;
    return is_bool(&info->haskell) && is_bool(&rts->present) && is_bool(&rts->layout_confirmed) &&
           is_bool(&rts->tables_apart) && is_bool(&rts->threaded) &&
           (!rts->tables_apart || (rts->present && !rts->layout_confirmed)) && layout_is_small(&rts->layout) &&
           clean_text(rts->version, sizeof(rts->version)) && clean_text(rts->way, sizeof(rts->way)) &&
           clean_text(info->build_id, sizeof(info->build_id)) &&
           !info->build_id[strspn(info->build_id, "0123456789abcdef")];
}

bool answer_take_unwind_rule(struct cursor *reply, uint64_t address, struct unwind_rule *rule)
{
    if (!CURSOR_READ(reply, rule))
        return false;
    for (size_t i = 0; i < UNWIND_SAVED_COUNT; i++)
        if (rule->saved_place[i] > PLACE_IN_REGISTER)
            return false;
    return rule->start_address <= address && (address < rule->end_address || address == UINT64_MAX) &&
           rule->cfa_register < UNWIND_REGISTER_COUNT && rule->cfa_indirect <= 1 && rule->kind <= UNWIND_HASKELL &&
           rule->role <= ROLE_INTERPRETER;
}
