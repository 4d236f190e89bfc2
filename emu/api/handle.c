#include "api/handle.h"

#include <pthread.h>
#include <signal.h>

#include "base/text.h"
#include "store/sync.h"

// A size beyond this is not a newer caller's, but one that was never set.
#define LARGEST_STRUCT 4096

const char *corewind_version(void)
{
    return COREWIND_VERSION;
}

struct error *read_sized(const void *given, const char *type, size_t first_size, void *out,
                         size_t size)
{
    const size_t given_size = *(const size_t *)given;
    if (given_size < first_size || given_size > LARGEST_STRUCT)
        return error_coded(MISUSE, "%s: its size is %zu, and not its sizeof", type, given_size);
    for (size_t i = size; i < given_size; i++) {
        if (((const uint8_t *)given)[i])
            return error_coded(
                MISUSE, "%s: it sets a member that version " COREWIND_VERSION " lacks", type);
    }
    memset(out, 0, size);
    memcpy(out, given, smaller(size, given_size));
    return NULL;
}

static void take_note(void *context, const char *note)
{
    struct handle *handle = context;
    if (handle->given.on_note && hash_map_add(&handle->noted, note, strlen(note)))
        vector_push(&handle->notes, text_printable(note));
}

static const char *keep_text(struct handle *handle, const char *text)
{
    if (!text)
        return NULL;
    vector_push(&handle->texts, copy_text(text));
    return *vector_last(&handle->texts);
}

static struct error *take_options(struct handle *handle, const struct corewind_options *options)
{
    static const struct option_names names = {"the option executable", "the option sysroot",
                                              "module_dirs", "COREWIND_DEBUGINFOD",
                                              "the option store"};
    static const struct setbacks none; // As if fetching were over, so that no remote is asked.
    const struct corewind_options *given = &handle->given;
    if (options)
        TRY(read_sized(options, "corewind_options", SIZE_THROUGH(struct corewind_options, flags),
                       &handle->given, sizeof handle->given));
    if (given->flags & ~(uint64_t)(COREWIND_DEBUGINFOD | COREWIND_TRUST_CFI))
        return error_coded(MISUSE, "corewind_options: it sets a flag that version " COREWIND_VERSION
                                   " lacks");

    handle->notifier = (struct notifier){take_note, handle};
    handle->options =
        (struct input_options){.finder = {.exe = keep_text(handle, given->executable),
                                          .sysroot = keep_text(handle, given->sysroot),
                                          .debuginfod = given->flags & COREWIND_DEBUGINFOD,
                                          .notifier = handle->notifier,
                                          .names = &names},
                               .store = {.directory = keep_text(handle, given->store),
                                         .prefetched = &none,
                                         .names = &names},
                               .trusts_cfi = given->flags & COREWIND_TRUST_CFI};
    for (const char *const *directory = given->module_dirs; directory && *directory; directory++)
        vector_push(&handle->options.finder.module_dirs, copy_text(*directory));
    return NULL;
}

struct error *call_begin(const struct handle *handle, struct guard *guard)
{
    guard_enter(guard);
    if (handle->is_out_of_memory)
        out_of_memory();
    return handle->loss ? error_copy(handle->loss) : NULL;
}

// Whatever else went wrong after a loss may only have followed from it.
struct corewind_error *call_end(struct handle *handle, struct guard *guard, struct error *error)
{
    if (!handle->loss && (guard->loss || (error && error->code == EIO))) {
        handle->loss = guard->loss ? TAKE(guard->loss) : error_copy(error);
        error_free(error);
        error = error_copy(handle->loss);
    }
    handle->is_out_of_memory = error && error->code == ENOMEM;
    struct corewind_error *published = error_publish(error);
    guard_leave(guard);
    return published;
}

struct corewind_error *call_abandon(struct handle *handle, struct guard *guard)
{
    guard_leave(guard);
    handle->is_out_of_memory = true;
    return error_of_no_memory();
}

struct corewind_error *call_tell_notes(struct handle *handle, struct corewind_error *result)
{
    vector_each(note, &handle->notes) {
        handle->given.on_note(handle->given.context, *note);
        free(*note);
    }
    handle->notes.count = 0;
    return result;
}

struct opening {
    struct handle *handle;
    const void *what;
    const struct corewind_options *options;
};

// Gives the struct corewind_error.
static void *open_guarded(void *context)
{
    const struct opening *opening = context;
    struct guard guard;
    if (setjmp(guard.no_memory))
        return call_abandon(opening->handle, &guard);
    struct handle *handle = opening->handle;
    struct error *error = call_begin(handle, &guard)
                              ?: take_options(handle, opening->options)
                              ?: handle->kind->open(handle, opening->what);
    return call_end(handle, &guard, error);
}

// The thread takes none of the caller's signals. If it cannot be had, memory is what is lacking.
static struct corewind_error *open_on_thread(struct opening *opening)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;
    void *error = error_of_no_memory();
    sigfillset(&all);
    pthread_attr_init(&attributes);
    if (pthread_attr_setsigmask_np(&attributes, &all) == 0 &&
        pthread_create(&thread, &attributes, open_guarded, opening) == 0)
        pthread_join(thread, &error);
    pthread_attr_destroy(&attributes);
    return error;
}

struct corewind_error *handle_open(const struct handle_kind *kind, const void *what,
                                   const struct corewind_options *options, struct handle **out)
{
    struct opening opening = {calloc(1, kind->size), what, options};
    if (!opening.handle)
        return error_of_no_memory();
    opening.handle->kind = kind;
    struct corewind_error *error = kind->traces ? open_on_thread(&opening) : open_guarded(&opening);
    call_tell_notes(opening.handle, NULL);
    if (error)
        handle_close(opening.handle);
    else
        *out = opening.handle;
    return error;
}

// Even freeing may ask for a little memory.
void handle_close(struct handle *handle)
{
    if (!handle || handle->is_out_of_memory)
        return;
    struct guard guard;
    guard_enter(&guard);
    if (setjmp(guard.no_memory) == 0) {
        handle->kind->cleanup(handle);
        strings_cleanup(&handle->options.finder.module_dirs);
        strings_cleanup(&handle->texts);
        strings_cleanup(&handle->notes);
        hash_map_cleanup(&handle->noted);
        error_free(handle->loss);
        free(handle);
    }
    guard_leave(&guard);
    error_free(guard.loss);
}
