#include "replay/interpreted.h"

#define DESCRIPTIONS_A_GENERATION 8192

void interpreted_cleanup(struct interpreted *interpreted)
{
    free(interpreted->frames.items);
}

void interpreted_empty(struct interpreted *interpreted)
{
    *interpreted = (struct interpreted){.frames = interpreted->frames};
    interpreted->frames.count = 0;
}

void interpreted_hold(struct interpreted *out, const struct interpreted_trace *record)
{
    *out = (struct interpreted){record->tid, record->time, record->programs_done,
                                .frames = out->frames};
    out->frames.count = 0;
    for (uint32_t i = 0; i < record->frame_count; i++)
        vector_push(&out->frames, record->frames[i]);
}

void interpreted_adopt(struct interpreted *out, const struct interpreted *other,
                       const struct stack *stack)
{
    bool is_wanted[RUNTIME_COUNT] = {false};
    vector_each(frame, &stack->frames) {
        if (frame->runtime && frame->runtime->ops->program)
            is_wanted[frame->runtime->ops->kind] = true;
    }
    out->descriptions = other->descriptions;
    vector_each(frame, &other->frames) {
        if (frame->runtime < RUNTIME_COUNT && is_wanted[frame->runtime])
            vector_push(&out->frames, *frame);
    }
}

struct aging_map descriptions_new(void)
{
    return aging_map_of(sizeof(struct buffer), DESCRIPTIONS_A_GENERATION, vector_cleanup);
}

void descriptions_add(struct aging_map *descriptions, const struct description_record *record)
{
    struct buffer *words = aging_map_insert(descriptions, &record->id, sizeof record->id);
    if (!words->count)
        buffer_append(words, record->words, record->word_count * sizeof *record->words);
}

struct reader descriptions_find(struct aging_map *descriptions, uint64_t id)
{
    const struct buffer *words = id ? aging_map_find(descriptions, &id, sizeof id) : NULL;
    return words ? reader_of(words->items, words->count, 0) : reader_of(NULL, 0, 0);
}
