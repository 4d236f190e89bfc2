#include "suite/capture.h"

#include "base/text.h"
#include "snapshot/core.h"
#include "snapshot/files.h"
#include "table/table.h"

static struct error *capture_module(const struct module *module, struct store *store,
                                    struct test_case *test_case)
{
    struct case_module entry;
    TRY(store_put(store, module->file->source, &entry.ref));
    entry.path = text_printable(module->path);
    vector_push(&test_case->modules, entry);
    return NULL;
}

struct error *capture_snapshot(struct snapshot *snapshot, struct store *store,
                               struct test_case *test_case)
{
    TRY(store_put(store, core_file(snapshot)->source, &test_case->core));
    vector_each(entry, &snapshot->files) {
        struct mapped_file *file = *entry;
        if (!snapshot_code_module(snapshot, file))
            continue;
        if (file->state == FILE_FOUND)
            TRY(capture_module(file->module, store, test_case));
        if (table_debug_file(file->module))
            TRY(capture_module(file->module->debug_file, store, test_case));
    }
    return NULL;
}
