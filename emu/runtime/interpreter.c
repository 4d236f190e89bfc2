#include "runtime/interpreter.h"

#include "base/text.h"

// A program can compile code without end. A generation has room for all of several deep stacks.
#define FUNCTIONS_A_GENERATION (4 * MAX_FRAMES)
#define LINES_A_GENERATION (8 * MAX_FRAMES)

void known_function_cleanup(struct known_function *function)
{
    free(function->name);
    free(function->file);
    free(function->lines.items);
}

static void cleanup_function(void *function)
{
    known_function_cleanup(function);
}

void interpreter_init(struct interpreter *interpreter, function_reader *read_function)
{
    interpreter->read_function = read_function;
    interpreter->functions =
        aging_map_of(sizeof(struct known_function), FUNCTIONS_A_GENERATION, cleanup_function);
    interpreter->lines = aging_map_of(sizeof(uint32_t), LINES_A_GENERATION, NULL);
}

void interpreter_cleanup(struct runtime *runtime)
{
    struct interpreter *interpreter = (struct interpreter *)runtime;
    aging_map_cleanup(&interpreter->functions);
    aging_map_cleanup(&interpreter->lines);
}

static void make_printable(char **text)
{
    OWNED(heap) char *raw = *text;
    *text = text_printable(raw);
}

enum end interpreter_learn(struct runtime *runtime, uint64_t id, struct reader description)
{
    struct interpreter *interpreter = (struct interpreter *)runtime;
    struct known_function function = {0};
    enum end end = interpreter->read_function(runtime, &description, &function);
    if (end == END_NONE && (description.overrun || reader_left(&description)))
        end = END_RUNTIME_CORRUPT;
    if (end != END_NONE) {
        known_function_cleanup(&function);
        return end;
    }
    make_printable(&function.name);
    make_printable(&function.file);
    memcpy(aging_map_add(&interpreter->functions, &id, sizeof id), &function, sizeof function);
    return END_NONE;
}

static bool find_line(struct interpreter *interpreter, const struct interpreted_frame *frame,
                      const struct known_function *function, uint32_t *out)
{
    const uint64_t key[] = {frame->code, frame->position};
    const uint32_t *known = aging_map_find(&interpreter->lines, key, sizeof key);
    if (known) {
        *out = *known;
        return true;
    }
    if (!function->find_line(function, frame->position, out))
        return false;
    *(uint32_t *)aging_map_add(&interpreter->lines, key, sizeof key) = *out;
    return true;
}

enum end interpreter_interpret(struct runtime *runtime, const struct interpreted_frame *frame,
                               const struct source_place **out)
{
    struct interpreter *interpreter = (struct interpreter *)runtime;
    const struct known_function *function =
        aging_map_find(&interpreter->functions, &frame->code, sizeof frame->code);
    if (!function)
        return END_RUNTIME_PENDING;
    uint32_t line = frame->position;
    if (frame->check & POSITION_IS_STALE)
        line = 0;
    else if (function->find_line && !find_line(interpreter, frame, function, &line))
        return END_RUNTIME_CORRUPT;
    const uint32_t first_line = function->first_line == NO_FIRST_LINE ? line : function->first_line;
    interpreter->place =
        (struct source_place){function->name, function->file, line,
                              .lines_into_function = line - (uint32_t)smaller(line, first_line)};
    *out = &interpreter->place;
    return END_NONE;
}

struct reader description_text(struct reader *description)
{
    const uint64_t size = read_u32(description);
    const uint64_t skew = read_u32(description);
    struct reader words = read_part(description, align_up(skew + size, sizeof(uint64_t)));
    read_bytes(&words, skew);
    return read_part(&words, size);
}

char *description_string(struct reader *description)
{
    const struct reader text = description_text(description);
    return format("%.*s", (int)text.size, text.size ? (const char *)text.bytes : "");
}
