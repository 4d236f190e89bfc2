#include "runtime/threads.h"

#include "base/text.h"
#include "module/dynamic.h"
#include "space/files.h"

#define LARGEST_OFFSET (1 << 20) // Nothing is allocated at so low an address.

// Only a file whose name is a C library's is opened to look.
static struct module *find_libc(struct space *space, struct range *getter)
{
    static const char *const prefixes[] = {"libc.", "libc-", "libpthread", "ld-musl"};
    space_each_file(file, space) {
        for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
            struct module *module =
                text_starts_with(file->label, prefixes[i]) ? space_code_module(space, file) : NULL;
            if (module && module_export(module, KEY_GETTER, getter))
                return module;
        }
    }
    return NULL;
}

static void add_load(struct thread_loads *loads, int64_t offset)
{
    loads->offsets[loads->count++] = (int32_t)offset;
}

bool thread_loads_of_key(struct runtime *runtime, uint32_t key, bool *has_noted,
                         struct thread_loads *out)
{
    struct range getter;
    struct thread_path path;
    struct module *libc = find_libc(runtime->space, &getter);
    OWNED(code) struct code *code = NULL;
    if (!libc)
        return false;
    if (failed(code_new(libc, &code)) || !accessor_find_result(code, getter.start, key, &path)) {
        if (!*has_noted)
            runtime_note_left_out(runtime->ops, runtime->space, libc,
                                  error_new("the code of " KEY_GETTER " is not understood"));
        *has_noted = true;
        return false;
    }
    for (size_t i = 0; i < path.count; i++)
        add_load(out, path.offsets[i]);
    return true;
}

// A thread has a vector of the blocks of its modules. `index` is the address of a module's number
// in that, and an offset in its block. The number is 0 until the loader has set it.
static bool add_loads_by_index(struct runtime *runtime, uint64_t index, int64_t offset,
                               struct thread_loads *out)
{
    uint64_t words[2];
    struct module *libc = find_libc(runtime->space, &(struct range){0});
    if (!libc || !runtime_read_lasting(runtime, index, words, sizeof words) || words[0] == 0)
        return false;
    const bool is_musl = module_export(libc, "_dlstart", &(struct range){0});
    add_load(out, runtime->space->arch->machine == EM_X86_64 ? 8 : is_musl ? -8 : 0);
    add_load(out, (int64_t)words[0] * (is_musl ? 8 : 16));
    add_load(out, (int64_t)words[1] + offset);
    return true;
}

bool thread_loads_of_variable(struct runtime *runtime, uint64_t bias,
                              const struct thread_variable *variable, struct thread_loads *out)
{
    const int64_t offset = variable->path.offsets[0];
    const uint64_t slot = variable->slot + bias;
    if (variable->access == THREAD_BY_INDEX)
        return add_loads_by_index(runtime, slot, offset, out);

    // A descriptor's argument is an offset too, unless the module was loaded too late to have one.
    int64_t word = 0;
    if (variable->access != THREAD_FIXED) {
        const uint64_t address = slot + (variable->access == THREAD_DESCRIPTOR ? sizeof word : 0);
        if (!runtime_read_lasting(runtime, address, &word, sizeof word) || word == 0)
            return false;
    }
    if (word > LARGEST_OFFSET)
        return add_loads_by_index(runtime, (uint64_t)word, offset, out);
    add_load(out, word + offset);
    return true;
}
