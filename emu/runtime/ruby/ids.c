#include "runtime/ruby/ids.h"

#define MAX_CALL_DEPTH 2
#define LARGEST_GETTER 2048 // In bytes. Larger functions are not on the way to the table.

#define NAME_VARIABLE "__classpath__"
#define LOCAL_ID 1 // The scope of such a name.

static bool is_variable(const struct module *module, uint64_t address)
{
    vector_each(segment, &module->file->segments) {
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
            address - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

struct error *ruby_list_id_variables(const struct anatomy *anatomy, struct numbers *out)
{
    OWNED(vector) struct ranges functions = {0};
    struct range getter;
    TRY(anatomy_export(anatomy, "rb_id2str", &getter));
    vector_push(&functions, getter);
    for (size_t next = 0, depth = 0; depth <= MAX_CALL_DEPTH; depth++) {
        for (const size_t end = functions.count; next < end; next++) {
            const struct range function = functions.items[next];
            if (function.end - function.start > LARGEST_GETTER)
                continue;
            OWNED(uses) struct uses uses = {0};
            uses_list(anatomy->code, function, &uses);
            vector_each(address, &uses.addresses) {
                if (is_variable(anatomy->code->module, *address) && !numbers_contain(out, *address))
                    vector_push(out, *address);
            }
            if (depth < MAX_CALL_DEPTH)
                anatomy_add_callees(anatomy, function, &functions);
        }
    }
    return NULL;
}

// 0 if it cannot be read.
static uint64_t word_at(struct runtime *runtime, uint64_t address)
{
    uint64_t word = 0;
    return runtime_read_lasting(runtime, address, &word, sizeof word) ? word : 0;
}

static uint64_t item_of(struct runtime *runtime, uint64_t array, uint64_t index)
{
    const uint64_t flags = word_at(runtime, array);
    if ((flags & RUBY_TYPE_MASK) != RUBY_ARRAY)
        return 0;
    const uint64_t items = flags & RUBY_STORAGE_FLAG ? array + RUBY_ARRAY_EMBEDDED
                                                     : word_at(runtime, array + RUBY_ARRAY_POINTER);
    return word_at(runtime, items + index * sizeof(uint64_t));
}

// A symbol's name ends with a NUL.
static bool is_named(struct runtime *runtime, const struct ruby_data *data, uint64_t part,
                     uint64_t serial, const char *name)
{
    const uint64_t string = item_of(runtime, part, 2 * serial);
    const uint64_t flags = word_at(runtime, string);
    if ((flags & RUBY_TYPE_MASK) != RUBY_STRING)
        return false;
    const uint64_t text = flags & RUBY_STORAGE_FLAG ? word_at(runtime, string + RUBY_STRING_POINTER)
                                                    : string + data->offsets.string_embedded;
    char found[sizeof NAME_VARIABLE];
    return runtime_read_lasting(runtime, text, found, strlen(name) + 1) &&
           memcmp(found, name, strlen(name) + 1) == 0;
}

// An operator's ID is its character. The other name is among the first that Ruby makes.
bool ruby_find_ids(struct runtime *runtime, uint64_t bias, const struct numbers *variables,
                   struct ruby_data *data)
{
    vector_each(variable, variables) {
        const uint64_t part = item_of(runtime, word_at(runtime, *variable + bias), 0);
        if (!is_named(runtime, data, part, '+', "+"))
            continue;
        data->ids = *variable + bias;
        if (data->offsets.class_name)
            return true;
        for (uint64_t serial = data->offsets.last_operator; serial < RUBY_IDS_A_PART; serial++) {
            if (is_named(runtime, data, part, serial, NAME_VARIABLE)) {
                data->name_id = serial << RUBY_ID_SCOPE_BITS | LOCAL_ID;
                return true;
            }
        }
    }
    return false;
}
