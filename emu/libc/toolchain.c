#include "libc/toolchain.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/janitor.h"
#include "base/text.h"
#include "base/watchdog.h"
#include "check/arch.h"
#include "libc/linker.h"

// The scratch directory has the sources and their objects in src/, links to the library's shared
// objects in lib/, and a folder for each program.

// One program in one link.
struct build {
    const struct scenario_program *program;
    enum link link;
    char *directory;
    char *path;
    struct error *error;     // Why it cannot be built, or NULL.
    struct strings must_map; // These two end with NULL.
    struct strings may_map;
};

struct toolchain {
    const struct library *library;
    struct janitor *janitor;
    struct compiler compiler;
    struct linker linker;
    char *emulator; // NULL if the library is for this machine.
    struct patience patience;
    bool saw_version;
    bool has_silent_archive; // It has a libc.a that did not report a version.
    struct VECTOR_OF(struct build *) builds;
    struct VECTOR_OF(char **) commands; // Of the launches that have been handed out.
};

static const struct scenario_program probe = {"probe", .source = "probe.c"};

// No variable, such as LD_PRELOAD or LD_BIND_NOW, changes what a program does.
static char *const no_variables[] = {NULL};

static void build_free(struct build *build)
{
    if (!build)
        return;
    free(build->directory);
    free(build->path);
    error_free(build->error);
    strings_cleanup(&build->must_map);
    strings_cleanup(&build->may_map);
    free(build);
}

void toolchain_free(struct toolchain *toolchain)
{
    if (!toolchain)
        return;
    vector_each(build, &toolchain->builds)
        build_free(*build);
    free(toolchain->builds.items);
    vector_each(command, &toolchain->commands)
        free(*command);
    free(toolchain->commands.items);
    free(toolchain->emulator);
    linker_cleanup(&toolchain->linker);
    compiler_cleanup(&toolchain->compiler);
    janitor_free(toolchain->janitor);
    free(toolchain);
}

// Compiles a source unless that has been done. The caller frees the object's path.
static struct error *compile(const struct toolchain *toolchain, const char *name, bool is_shared,
                             char **object)
{
    OWNED(heap) char *source = format("%s/src/%s", toolchain->janitor->directory, name);
    *object = format("%s.o", source);
    if (path_exists(*object))
        return NULL;
    return compiler_compile(&toolchain->compiler, toolchain->library, source, is_shared, *object);
}

// Gives what a program is linked with for its own shared object: that, or in a static link its
// code.
static struct error *build_object(const struct toolchain *toolchain, struct build *build,
                                  char **input)
{
    const struct scenario_program *program = build->program;
    OWNED(heap) char *object = NULL;
    TRY(compile(toolchain, program->object_source, true, &object));
    if (link_is_static(build->link)) {
        *input = TAKE(object);
        return NULL;
    }
    *input = path_join(build->directory, program->object_name);
    vector_push(&build->may_map, copy_text(*input));
    if (path_exists(*input))
        return NULL;
    const struct link_job job = {object, *input, .binds_lazily = program->binds_lazily};
    return linker_link_shared(&toolchain->linker, &job);
}

static enum cxx_runtime cxx_runtime_of(const struct library *library, const struct build *build)
{
    if (!build->program->is_cxx)
        return CXX_NONE;
    const bool has_own = library->libstdcxx && library->libgcc;
    return has_own && !link_is_static(build->link) ? CXX_SHARED : CXX_ARCHIVES;
}

// The kernel names a mapped file by its real path.
static void add_real_path(struct strings *paths, const char *path)
{
    strings_add_once(paths, realpath(path, NULL) ?: copy_text(path));
}

static struct error *list_mapped_files(const struct toolchain *toolchain, struct build *build)
{
    add_real_path(&build->must_map, build->path);
    if (!link_is_static(build->link)) {
        add_real_path(&build->must_map, toolchain->library->loader);
        add_real_path(&build->must_map, toolchain->library->libc);
        OWNED(strings) struct strings offered = {0};
        TRY(list_directory(toolchain->linker.runtime, &offered));
        vector_each(path, &offered)
            add_real_path(&build->may_map, *path);
    }
    vector_push(&build->must_map, NULL);
    vector_push(&build->may_map, NULL);
    return NULL;
}

static struct error *carry_out(const struct toolchain *toolchain, struct build *build)
{
    const struct scenario_program *program = build->program;
    TRY(make_directories(build->directory));
    OWNED(heap) char *object = NULL;
    TRY(compile(toolchain, program->source, false, &object));
    OWNED(heap) char *input = NULL;
    if (program->object_source)
        TRY(build_object(toolchain, build, &input));
    const struct link_job job = {
        .object = object,
        .output = build->path,
        .link = build->link,
        .binds_lazily = program->binds_lazily,
        .cxx_runtime = cxx_runtime_of(toolchain->library, build),
        .other_input = program->links_object ? input : NULL,
    };
    TRY(linker_link_program(&toolchain->linker, &job));
    return list_mapped_files(toolchain, build);
}

static struct build *find_build(const struct toolchain *toolchain,
                                const struct scenario_program *program, enum link link)
{
    vector_each(build, &toolchain->builds) {
        if ((*build)->program == program && (*build)->link == link)
            return *build;
    }
    return NULL;
}

// A library that a tool refuses is damaged, but for two cases. The C++ runtime is no part of it,
// and musl has an rcrt1.o even if its libc.a is not position-independent.
static bool is_excusable(const struct build *build)
{
    const struct error *error = build->error;
    return error && error->code == TOOL_REFUSED &&
           (build->program->is_cxx ||
            (build->link == LINK_STATIC_PIE && strstr(error->message, "relocation")));
}

// All programs of a link have one name, so that a fault in libc.a has one name in a baseline.
static struct error *build_once(struct toolchain *toolchain, const struct scenario_program *program,
                                enum link link, const struct build **out)
{
    *out = find_build(toolchain, program, link);
    if (!*out) {
        struct build *build = NEW(struct build);
        build->program = program;
        build->link = link;
        build->directory = path_join(toolchain->janitor->directory, program->name);
        build->path = format("%s/program-%s", build->directory, link_name(link));
        build->error = carry_out(toolchain, build);
        if (is_excusable(build))
            build->error->code = ENOTSUP;
        *out = build;
        vector_push(&toolchain->builds, build);
    }
    const struct error *error = (*out)->error;
    return error ? error_copy(error) : NULL;
}

// Runs a program at full speed, with one argument or none.
static struct error *run(const struct toolchain *toolchain, const char *directory, const char *path,
                         const char *argument, struct buffer *output, int *wait_status)
{
    char *const argv[] = {toolchain->emulator, (char *)path, (char *)argument, NULL};
    const struct launch launch = {argv + !toolchain->emulator, .directory = directory,
                                  .environment = no_variables};
    struct watchdog watchdog;
    TRY(watchdog_start(&watchdog, toolchain->patience.seconds, toolchain->patience.interruption));
    struct error *error = child_run(&launch, &watchdog.flag, output, wait_status);
    watchdog_stop(&watchdog);
    return error;
}

// See programs/probe.c for the argument. If the program fails, the code is ENOTSUP.
static struct error *run_probe(struct toolchain *toolchain, enum link link, const char *argument,
                               struct buffer *output)
{
    const struct build *build = NULL;
    TRY(build_once(toolchain, &probe, link, &build));
    int status = 0;
    OWNED(error)
    struct error *error = run(toolchain, build->directory, build->path, argument, output, &status);
    if (error && error->code == ETIMEDOUT)
        return error_coded(ENOTSUP, "even the smallest program does not end");
    if (error)
        return TAKE(error);
    if (status == 0)
        return NULL;
    if (WIFSIGNALED(status))
        return error_coded(ENOTSUP, "even the smallest program is killed: %s",
                           strsignal(WTERMSIG(status)));
    const char *text = (char *)output->items;
    const char *complaint = text_starts_with(text, build->path) ? text + strlen(build->path) : text;
    complaint += strspn(complaint, ": ");
    if (!complaint[0])
        return error_coded(ENOTSUP, "even the smallest program exits with status %d",
                           WEXITSTATUS(status));
    return error_coded(ENOTSUP, "%.*s", (int)strcspn(complaint, "\n"), complaint);
}

// `reported` is a name such as "glibc 2.41" on a line, or is empty if the library has no way to
// say.
static struct error *check_release(struct toolchain *toolchain, const char *who,
                                   const char *reported)
{
    OWNED(heap) char *name = format("%.*s", (int)strcspn(reported, "\n"), reported);
    if (name[0] && strcmp(name, toolchain->library->name) != 0)
        return error_new("the files are of %s, but %s reports %s when it runs",
                         toolchain->library->name, who, name);
    toolchain->saw_version |= name[0] != '\0';
    return NULL;
}

// Every libc.a reports its version, but musl's before 1.2.
static struct error *check_archive(struct toolchain *toolchain, const char *reported)
{
    const struct library *library = toolchain->library;
    if (reported[0])
        return check_release(toolchain, "libc.a", reported);
    toolchain->has_silent_archive = true;
    return library->family == LIBRARY_MUSL && library_minor_version(library) < 2
               ? NULL
               : error_new("the files are of %s, but libc.a reports no version when it runs",
                           library->name);
}

// A shared musl tells a program nothing, but its loader prints the version with its usage.
static struct error *check_musl_loader(struct toolchain *toolchain)
{
    OWNED(vector) struct buffer output = {0};
    int status = 0;
    TRY(run(toolchain, toolchain->linker.runtime, toolchain->library->loader, NULL, &output,
            &status));
    const char *line = strstr((char *)output.items, "\nVersion ");
    OWNED(heap) char *name = line ? format("musl %s", line + strlen("\nVersion ")) : copy_text("");
    return check_release(toolchain, "the loader", name);
}

// If the probe is refused, or is linked and then fails, the link is not left out: its scenarios are
// to fail too.
static struct error *try_link(struct toolchain *toolchain, enum link link, char **failure)
{
    const struct build *build = NULL;
    OWNED(vector) struct buffer output = {0};
    OWNED(error) struct error *error = build_once(toolchain, &probe, link, &build);
    const bool is_left_out = error && error->code == ENOTSUP;
    if (!error)
        error = run_probe(toolchain, link, NULL, &output);
    if (!error)
        return link_is_static(link) ? check_archive(toolchain, (char *)output.items)
                                    : check_release(toolchain, "the library", (char *)output.items);
    if (error->code != ENOTSUP && error->code != TOOL_REFUSED)
        return TAKE(error);
    toolchain->has_silent_archive |= link_is_static(link) && !is_left_out;
    *failure = TAKE(error->message);
    return NULL;
}

static struct error *try_links(struct toolchain *toolchain)
{
    OWNED(strings) struct strings failures = {0};
    for (enum link link = 0; link < LINKS; link++) {
        char *failure = NULL;
        TRY(try_link(toolchain, link, &failure));
        if (failure)
            vector_push(&failures, failure);
    }
    if (failures.count == LINKS)
        return error_new("no program can be linked with %s and run: %s", toolchain->library->name,
                         failures.items[0]);
    return toolchain->library->family == LIBRARY_MUSL ? check_musl_loader(toolchain) : NULL;
}

// The kernel would only say that the program cannot be run.
static struct error *check_permission(const struct toolchain *toolchain)
{
    const char *loader = toolchain->library->loader;
    if (toolchain->emulator || access(loader, X_OK) == 0)
        return NULL;
    return error_new("%s: the loader may not be executed; see its mode, and whether it is on a "
                     "file system mounted with noexec",
                     loader);
}

static struct error *find_emulator(const struct arch *arch, char **out)
{
    if (PER_ARCH(check_arch, arch)->launches_natively)
        return arch == arch_of_host() ? NULL
                                      : error_new("a library for %s can be checked only on %s",
                                                  arch->uname, arch->uname);
    OWNED(heap) char *name = format("qemu-%s", arch->uname);
    *out = find_program(name);
    return *out ? NULL
                : error_new("running a library for %s takes %s; install qemu-user", arch->name,
                            name);
}

static struct error *prepare_linker(struct toolchain *toolchain)
{
    struct linker *linker = &toolchain->linker;
    const char *scratch = toolchain->janitor->directory;
    *linker = (struct linker){&toolchain->compiler, toolchain->library,
                              .runtime = path_join(scratch, path_base(RUNTIME_FOLDER))};
    TRY(linker_fill_runtime(linker));
    OWNED(heap) char *sources = path_join(scratch, "src");
    TRY(scenarios_write_sources(sources));
    TRY(compile(toolchain, "support.c", true, &linker->support));
    return toolchain->library->has_start_files
               ? NULL
               : compile(toolchain, "start.c", false, &linker->start);
}

struct error *toolchain_open(const struct library *library, struct patience patience,
                             struct aliases *aliases, struct toolchain **out)
{
    OWNED(toolchain) struct toolchain *toolchain = NEW(struct toolchain);
    toolchain->library = library;
    toolchain->patience = patience;
    TRY(compiler_find(library->arch, &toolchain->compiler));
    TRY(find_emulator(library->arch, &toolchain->emulator));
    TRY(check_permission(toolchain));
    TRY(janitor_start(&toolchain->janitor));
    aliases_add(aliases, toolchain->janitor->directory, "/scenarios");
    TRY(prepare_linker(toolchain));
    TRY(try_links(toolchain));
    *out = TAKE(toolchain);
    return NULL;
}

bool toolchain_saw_version(const struct toolchain *toolchain)
{
    return toolchain->saw_version && !toolchain->has_silent_archive;
}

// A tree's libstdc++ may be for a newer C library than the one that it has been laid over.
static struct error *check_cxx_runtime(struct toolchain *toolchain, const struct build *build)
{
    if (cxx_runtime_of(toolchain->library, build) != CXX_SHARED)
        return NULL;
    OWNED(vector) struct buffer output = {0};
    return error_wrap(run_probe(toolchain, build->link, "libstdc++.so.6", &output),
                      "the C++ runtime does not load");
}

struct error *toolchain_build(struct toolchain *toolchain, const struct scenario *scenario,
                              enum link link, struct launch *out)
{
    const struct build *build = NULL;
    TRY(build_once(toolchain, &probe, link, &build)); // Without it, nothing proves the version.
    TRY(build_once(toolchain, scenario->program, link, &build));
    TRY(check_cxx_runtime(toolchain, build));
    char **argv = allocate(3, sizeof *argv);
    argv[0] = build->path;
    argv[1] = (char *)scenario->argument;
    vector_push(&toolchain->commands, argv);
    *out = (struct launch){
        .argv = argv,
        .directory = build->directory,
        .environment = no_variables,
        .must_map = build->must_map.items,
        .may_map = build->may_map.items,
    };
    return NULL;
}
