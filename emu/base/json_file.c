#include "base/json_file.h"

#include <iconv.h>
#include <inttypes.h>

#include "base/text.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define MAX_VALUES (1U << 24)

// The memory that a file's values may take. Those of a case take 4 to 7 times their text, and "{},"
// takes 77 times.
#define MEMORY_FOR_ANY_FILE (UINT64_C(64) << 20)
#define MEMORY_FOR_EACH_BYTE 8

// What Jansson 2.14 takes from glibc's malloc, in bytes. A key costs about as much as a string.
enum json_cost {
    COST_OF_OBJECT = 224,
    COST_OF_ARRAY = 128,
    COST_OF_STRING = 80,
    COST_OF_NUMBER = 32,
    COST_OF_SLOT = 8,
};

// Follows Jansson's message, which names a token and not the rule that it breaks.
#define RULES "use UTF-8, and no repeated keys, comments, trailing commas or merge-conflict markers"

bool json_file_detect(struct source *source)
{
    struct reader start;
    if (failed(source_view(source, 0, smaller(source->size, 256), &start)))
        return false;
    uint8_t byte;
    do {
        byte = read_u8(&start);
    } while (!start.overrun && (byte == 0 || strchr(UTF8_BOM "\xff\xfe \t\r\n", byte)));
    return byte == '{';
}

// iconv takes the byte order from the mark, and drops the mark.
static struct error *decode_utf16(struct reader text, struct buffer *out)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return error_from_errno("cannot convert from UTF-16");
    vector_reserve(out, 2 * text.size);
    char *from = (char *)text.bytes;
    char *to = (char *)out->items;
    size_t from_left = text.size;
    size_t to_left = out->capacity;
    iconv(converter, &from, &from_left, &to, &to_left);
    iconv_close(converter);
    out->count = out->capacity - to_left;
    return from_left ? error_new("not valid UTF-16 at byte %zu", text.size - from_left) : NULL;
}

struct json_demand {
    uint64_t values; // Each but the first follows a comma or an opening bracket.
    uint64_t memory; // Without the characters of long strings.
};

// Moves past the closing quote.
static void skip_string(struct reader *text)
{
    while (reader_left(text)) {
        const uint8_t byte = read_u8(text);
        if (byte == '"')
            return;
        if (byte == '\\')
            read_u8(text);
    }
}

static uint64_t cost_of_mark(uint8_t byte)
{
    return byte == '{'   ? COST_OF_OBJECT
           : byte == '[' ? COST_OF_ARRAY
           : byte == ',' ? COST_OF_SLOT
                         : 0;
}

// Jansson stops at the first error, so what this makes of the text after one does not matter.
static struct json_demand estimate_demand(struct reader text)
{
    struct json_demand demand = {0};
    bool was_digit = false;
    while (reader_left(&text)) {
        const uint8_t byte = read_u8(&text);
        const bool is_digit = byte >= '0' && byte <= '9';
        if (byte == '"') {
            skip_string(&text);
            demand.memory += COST_OF_STRING;
        } else if (is_digit && !was_digit) {
            demand.memory += COST_OF_NUMBER;
        } else if (cost_of_mark(byte)) {
            demand.values++;
            demand.memory += cost_of_mark(byte);
        }
        was_digit = is_digit;
    }
    return demand;
}

static struct error *check_demand(struct reader text)
{
    // No byte costs more than an object, so a small file is within both limits.
    if (text.size <= MEMORY_FOR_ANY_FILE / COST_OF_OBJECT)
        return NULL;
    const struct json_demand demand = estimate_demand(text);
    const uint64_t limit = MEMORY_FOR_ANY_FILE + MEMORY_FOR_EACH_BYTE * (uint64_t)text.size;
    if (demand.values > MAX_VALUES)
        return error_new("more than %u values, which is the limit", MAX_VALUES);
    if (demand.memory > limit)
        return error_new("too many small values: they would take %" PRIu64
                         " MiB of memory; the limit for JSON of this size is %" PRIu64 " MiB",
                         demand.memory >> 20, limit >> 20);
    return NULL;
}

struct error *json_file_read(struct source *source, json_t **out)
{
    if (source->size == 0)
        return error_new("%s: the file is empty", source->name);
    if (source->size > JSON_FILE_MAX_SIZE)
        return error_new("%s: %" PRIu64 " bytes; the limit for JSON is 256 MiB", source->name,
                         source->size);
    struct reader text;
    TRY(source_view(source, 0, source->size, &text));

    OWNED(vector) struct buffer converted = {0};
    if (source_starts_with(source, "\xff\xfe", 2) || source_starts_with(source, "\xfe\xff", 2)) {
        TRY(error_wrap(decode_utf16(text, &converted), "%s", source->name));
        text = reader_of(converted.items, converted.count, 0);
    } else if (source_starts_with(source, UTF8_BOM, strlen(UTF8_BOM))) {
        TRY(source_view(source, strlen(UTF8_BOM), source->size - strlen(UTF8_BOM), &text));
    }
    TRY(error_wrap(check_demand(text), "%s", source->name));

    json_error_t problem;
    *out = json_loadb((const char *)text.bytes, text.size, JSON_REJECT_DUPLICATES, &problem);
    if (*out)
        return NULL;
    return error_new("%s:%d:%d: malformed JSON: %s; " RULES, source->name, problem.line,
                     problem.column, problem.text);
}

static int append_json(const char *bytes, size_t size, void *buffer)
{
    buffer_append(buffer, bytes, size);
    return 0;
}

struct error *json_file_format(const json_t *value, struct buffer *out)
{
    if (json_dump_callback(value, append_json, out, JSON_INDENT(2)) != 0)
        return error_new("cannot be written as JSON");
    vector_push(out, '\n');
    return NULL;
}

struct error *json_file_write(const char *path, const json_t *value, enum if_exists if_exists)
{
    OWNED(vector) struct buffer text = {0};
    TRY(error_wrap(json_file_format(value, &text), "%s", path));
    return write_whole_file(path, text.items, text.count, if_exists);
}

json_t *json_text(const char *text)
{
    OWNED(heap) char *printable = text_printable(text);
    return json_string(printable);
}

json_t *json_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

void json_set_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_integer((json_int_t)count));
}
