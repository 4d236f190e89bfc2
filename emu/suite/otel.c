#include "suite/otel.h"

#include <fnmatch.h>

#include "base/text.h"

// Each list holds globs, and ends with NULL.
static const char *const errors[] = {
    "unreachable",
    "stack_length_exceeded",
    "empty_stack",
    "lookup_per_cpu_frame_list",
    "max_tail_calls",
    "native_?*",
    "hotspot_?*",
    "python_?*",
    "ruby_?*",
    "v8_?*",
    "dotnet_?*",
    "beam_?*",
    "luajit_?*",
    "go_?*",
    NULL,
};

static const struct {
    const char *name;
    const char *sources[6];
} runtimes[] = {
    {"hotspot", {"*.java", "*.kt", "*.scala", "*.groovy", "*.clj"}},
    {"v8", {"*.js", "*.[cm]js", "*.ts", "node:*"}},
    {"ruby", {"*.rb", "<cfunc>", "<gc>"}},
    {"php", {"*.php"}},
    {"perl", {"*.pl", "*.pm"}},
    {"dotnet", {"*.dll"}},
    {"beam", {"*.erl", "*.ex", "*.exs"}},
    {"luajit", {"*.lua"}},
};

static bool matches_any(const char *const *globs, const char *text)
{
    while (*globs && fnmatch(*globs, text, 0) != 0)
        globs++;
    return *globs != NULL;
}

bool otel_has_error(const char *name)
{
    return matches_any(errors, name);
}

bool otel_has_runtime(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
        if (strcmp(runtimes[i].name, name) == 0)
            return true;
    }
    return false;
}

const char *otel_runtime_for_source(const char *file)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
        if (matches_any(runtimes[i].sources, file))
            return runtimes[i].name;
    }
    return NULL;
}

const char *otel_our_name(const char *name)
{
    return strcmp(name, "hotspot") == 0 ? "java" : strcmp(name, "v8") == 0 ? "javascript" : name;
}

const char *otel_omission(const char *line)
{
    return text_ends_with(line, " in <gc>:0") ? "Ruby's frames during a garbage collection"
           : text_ends_with(line, " in <jitted code>:0") ? "the native frames beyond YJIT's"
                                                         : NULL;
}

enum sort {
    SORT_NATIVE,
    SORT_RUNTIME,
    SORT_OTHER, // Stubs, shims and a runtime's own functions, which each tool spells in its way.
};

static enum sort sort_of(const char *line)
{
    OWNED(heap) char *file = line_source_file(line);
    if (!file)
        return text_starts_with(line, "?+") ? SORT_OTHER : SORT_NATIVE;
    return !*file || strcmp(file, "<shim>") == 0 || text_starts_with(line, "<eval'd code>+") ||
                   text_starts_with(line, "(eval)+")
               ? SORT_OTHER
               : SORT_RUNTIME;
}

// The next line of a sort, or NULL.
static const char *next_of(const struct strings *lines, size_t *next, enum sort sort)
{
    while (*next < lines->count) {
        if (sort_of(lines->items[(*next)++]) == sort)
            return lines->items[*next - 1];
    }
    return NULL;
}

// A Ruby frame from the name of its method on.
static const char *from_method(const char *line)
{
    const char *start = strstr(line, "+0 in ") ?: line;
    while (start > line && !strchr(" #.", start[-1]))
        start--;
    return start;
}

static bool is_same_but_for_line(const char *theirs, const char *ours)
{
    OWNED(heap) char *their_file = line_source_file(theirs);
    OWNED(heap) char *our_file = line_source_file(ours);
    const size_t length = strcspn(theirs + 1, "+") + 2;
    return their_file && our_file && strcmp(their_file, our_file) == 0 &&
           strncmp(theirs, ours, length) == 0;
}

// otel gives the leaf of Ruby and PHP the line that it last stored, and any frame of Perl that of
// the last statement to be noted. It names some blocks of Ruby after their methods, names no class
// before 3.3, and leaves out frames there.
static bool have_same_runtime_frames(const char *runtime, const struct strings *theirs,
                                     const struct strings *ours)
{
    const bool is_ruby = strcmp(runtime, "ruby") == 0;
    const bool is_perl = strcmp(runtime, "perl") == 0;
    bool has_own_line = is_ruby || is_perl || strcmp(runtime, "php") == 0;
    size_t their_next = 0;
    size_t our_next = 0;
    const char *wanted = next_of(theirs, &their_next, SORT_RUNTIME);
    for (const char *found; (found = next_of(ours, &our_next, SORT_RUNTIME));) {
        const char *a = wanted && is_ruby ? from_method(wanted) : wanted;
        const char *b = is_ruby ? from_method(found) : found;
        if (a && (strcmp(a, b) == 0 || (has_own_line && is_same_but_for_line(a, b)))) {
            wanted = next_of(theirs, &their_next, SORT_RUNTIME);
            has_own_line = is_perl;
        } else if (!is_ruby) {
            return false;
        }
    }
    return !wanted;
}

// The two tools put some frames on different sides of a loop's, so each sort is compared by itself.
bool otel_agrees(const char *runtime, const struct strings *theirs, const struct strings *ours)
{
    size_t their_next = 0;
    size_t our_next = 0;
    for (;;) {
        const char *wanted = next_of(theirs, &their_next, SORT_NATIVE);
        const char *found = next_of(ours, &our_next, SORT_NATIVE);
        if (!wanted || !found)
            return wanted == found && have_same_runtime_frames(runtime ?: "", theirs, ours);
        if (!line_matches(wanted, found))
            return false;
    }
}
