#include "suite/case_paths.h"

#include <ctype.h>

#include "base/text.h"

char *unused_case_path(const char *directory, const char *name)
{
    OWNED(heap) char *plain = format("%.200s", name);
    for (char *next = plain; *next; next++) {
        if (!isalnum((uint8_t)*next) && !strchr("+-.", *next))
            *next = '_';
    }
    OWNED(heap) char *stem = path_join(directory, plain);
    for (uint32_t number = 1;; number++) {
        OWNED(heap) char *suffix = number > 1 ? format("-%u", number) : copy_text("");
        OWNED(heap) char *path = format("%s%s.json", stem, suffix);
        if (!path_exists(path))
            return TAKE(path);
    }
}

bool is_case_name(const char *path)
{
    return text_ends_with(path, ".json") && path_base(path)[0] != '.';
}

struct error *find_cases(const struct strings *paths, struct strings *out)
{
    vector_each(path, paths) {
        if (!is_directory(*path)) {
            vector_push(out, copy_text(*path));
            continue;
        }
        OWNED(strings) struct strings files = {0};
        TRY(list_files(*path, &files));
        const size_t before = out->count;
        vector_each(file, &files) {
            if (is_case_name(*file))
                vector_push(out, TAKE(*file));
        }
        if (out->count == before)
            return error_new("%s: no cases found: it has no *.json files", *path);
    }
    return NULL;
}
