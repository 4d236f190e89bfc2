#include "suite/transcript.h"

#include <ctype.h>

#include "base/text.h"
#include "snapshot/files.h"
#include "table/ends.h"

void transcript_cleanup(struct transcript *transcript)
{
    vector_each(thread, transcript)
        strings_cleanup(&thread->lines);
    free(transcript->items);
    *transcript = (struct transcript){0};
}

void transcript_add(struct transcript *transcript, const struct stack *stack)
{
    struct thread_lines thread = {.lwp = stack->lwp};
    vector_each(frame, &stack->frames)
        vector_push(&thread.lines, frame_text(frame));
    if (stack->end > END_COMPLETE)
        vector_push(&thread.lines, format(ABORT_PREFIX "%s" ABORT_SUFFIX, end_name(stack->end)));
    vector_push(transcript, thread);
}

// Where an lwp occurs more than once, the thread in the same place goes first.
const struct thread_lines **transcript_match(const struct transcript *expected,
                                             const struct transcript *actual)
{
    typedef const struct thread_lines *match;
    OWNED(hash_map) struct hash_map by_lwp = {.value_size = sizeof(match)};
    vector_each(thread, expected)
        *(match *)hash_map_insert(&by_lwp, &thread->lwp, sizeof thread->lwp) = thread;

    match *matches = allocate(actual->count, sizeof(match));
    for (size_t i = 0; i < actual->count; i++) {
        const uint32_t lwp = actual->items[i].lwp;
        const match *found = hash_map_find(&by_lwp, &lwp, sizeof lwp);
        if (i < expected->count && expected->items[i].lwp == lwp)
            matches[i] = &expected->items[i];
        else if (found)
            matches[i] = *found;
    }
    return matches;
}

static bool line_is_abort(const char *line)
{
    return text_starts_with(line, ABORT_PREFIX) && text_ends_with(line, ABORT_SUFFIX);
}

bool line_is_runtime_frame(const char *line)
{
    const char *colon = strrchr(line, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return false;
    for (const char *in = line; (in = strstr(in, " in ")); in++) {
        const char *digits = in;
        while (digits > line && isdigit((uint8_t)digits[-1]))
            digits--;
        if (digits < in && digits > line && digits[-1] == '+')
            return true;
    }
    return false;
}

// Splits "BASENAME+0xADDRESS".
static bool line_parse_frame(const char *line, size_t *label_length, uint64_t *address)
{
    const char *plus = strrchr(line, '+');
    if (!plus || strncasecmp(plus, "+0x", 3) != 0)
        return false;
    *label_length = (size_t)(plus - line);
    return text_to_number(plus + 1, address);
}

bool line_to_frame(const char *line, struct snapshot *snapshot, struct frame *out)
{
    size_t length = 0;
    *out = (struct frame){0};
    if (!line_parse_frame(line, &length, &out->elf_address))
        return false;
    vector_each(file, &snapshot->files) {
        out->file = *file;
        if (strlen(out->file->label) == length && memcmp(out->file->label, line, length) == 0 &&
            snapshot_code_module(snapshot, out->file))
            return true;
    }
    return false;
}

static bool names_our_error(const char *line)
{
    const size_t length = strlen(line) - strlen(ABORT_PREFIX ABORT_SUFFIX);
    OWNED(heap) char *name = format("%.*s", (int)length, line + strlen(ABORT_PREFIX));
    return error_named(name) != END_NONE;
}

bool line_matches(const char *expected, const char *actual)
{
    if (strcmp(expected, actual) == 0)
        return true;
    if (line_is_abort(expected))
        return line_is_abort(actual) && !names_our_error(expected);

    size_t lengths[2];
    uint64_t addresses[2];
    return line_parse_frame(expected, &lengths[0], &addresses[0]) &&
           line_parse_frame(actual, &lengths[1], &addresses[1]) && lengths[0] == lengths[1] &&
           addresses[0] == addresses[1] && memcmp(expected, actual, lengths[0]) == 0;
}

bool lines_are_complete(const struct strings *lines)
{
    return lines->count > 0 && !line_is_abort(*vector_last(lines));
}
