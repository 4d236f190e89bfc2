#include "api/stack.h"

#include "symbols/frames.h"

void published_stack_cleanup(struct corewind_stack *stack)
{
    free(stack->text.items);
    free(stack->found.items);
    free(stack->places.items);
}

uint32_t corewind_stack_thread(const struct corewind_stack *stack)
{
    return stack->raw->lwp;
}

size_t corewind_stack_depth(const struct corewind_stack *stack)
{
    return stack->raw->frames.count;
}

bool corewind_stack_is_complete(const struct corewind_stack *stack)
{
    return !stack->stop && stack->raw->end == END_COMPLETE;
}

const char *corewind_stack_end(const struct corewind_stack *stack)
{
    return stack->stop ?: stack_end_name(stack->raw);
}

static struct error *find_places(struct corewind_stack *stack, const struct frame *frame,
                                 enum corewind_detail detail)
{
    static const enum naming namings[] = {[COREWIND_ADDRESSES] = NAMING_NONE,
                                          [COREWIND_NAMES] = NAMING_FUNCTIONS,
                                          [COREWIND_LINES] = NAMING_LINES};
    if (detail >= COUNT_OF(namings))
        return error_coded(MISUSE, "there is no detail %u", detail);
    TRY(frame_places(frame, namings[detail], &stack->found));
    stack->places.count = 0;
    vector_each(place, &stack->found)
        vector_push(&stack->places,
                    (struct corewind_place){place->function, place->file, .line = place->line});
    for (size_t i = 1; i < stack->places.count; i++)
        stack->places.items[i - 1].inlined_into = &stack->places.items[i];
    return NULL;
}

static struct error *describe(struct corewind_stack *stack, size_t index,
                              enum corewind_detail detail, const struct corewind_frame **out)
{
    if (index >= stack->raw->frames.count)
        return error_coded(MISUSE, "there is no frame %zu among %zu", index,
                           stack->raw->frames.count);
    const struct frame *raw = &stack->raw->frames.items[index];
    TRY(find_places(stack, raw, detail));
    stack->text.count = 0;
    frame_append_text(raw, &stack->text);

    struct corewind_frame *frame = &stack->frame;
    *frame = (struct corewind_frame){.text = (const char *)stack->text.items};
    if (raw->kind != FRAME_INTERPRETED) {
        frame->address = raw->address;
        frame->is_interrupted = raw->is_exact;
        frame->module = raw->file ? raw->file->mapped->path : NULL;
        frame->module_address = raw->elf_address;
    }
    if (stack->places.count) {
        frame->place = stack->places.items;
        frame->function = vector_last(&stack->places)->function;
    }
    *out = frame;
    return NULL;
}

struct corewind_error *corewind_stack_frame(struct corewind_stack *stack, size_t index,
                                            enum corewind_detail detail,
                                            const struct corewind_frame **frame)
{
    RETURN_GUARDED(stack->owner, describe(stack, index, detail, frame));
}
