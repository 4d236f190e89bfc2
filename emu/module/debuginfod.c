#include "module/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lazy.h"

#define CLIENT_FUNCTIONS(FUNCTION)       \
    FUNCTION(debuginfod_begin)           \
    FUNCTION(debuginfod_end)             \
    FUNCTION(debuginfod_find_debuginfo)  \
    FUNCTION(debuginfod_find_executable) \
    FUNCTION(debuginfod_get_url)         \
    FUNCTION(debuginfod_set_progressfn)

struct debuginfod {
    CLIENT_FUNCTIONS(LAZY_MEMBER)
    debuginfod_client *client;
    struct notifier notifier;
    download_progress *progress;
    const char *what;  // Is being fetched.
    bool has_given_up; // A server that keeps silent would hold up every module for minutes.
    int last_failure;
};

// The callback could find this through the client only by a function that this has the pointer to.
static _Thread_local const struct debuginfod *fetching;

// A command that blocks these, as `record` does, would otherwise outlast them until a download
// ends.
static bool is_interrupted(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

// Returns whether to give up.
static int show_progress(debuginfod_client *client, long done, long total)
{
    if (fetching->progress && fetching->debuginfod_get_url(client))
        fetching->progress(fetching->what, (uint64_t)done, total > 0 ? (uint64_t)total : 0);
    return is_interrupted();
}

struct error *debuginfod_new(struct notifier notifier, download_progress *progress,
                             struct debuginfod **out)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR) ?: "";
    if (!urls[strspn(urls, " ")])
        return error_new("$" DEBUGINFOD_URLS_ENV_VAR " names no server");
    OWNED(heap) struct debuginfod *debuginfod = NEW(struct debuginfod);
    TRY(LAZY_LOAD("libdebuginfod.so.1", "libdebuginfod1", CLIENT_FUNCTIONS, debuginfod));
    debuginfod->client = debuginfod->debuginfod_begin();
    if (!debuginfod->client)
        out_of_memory();
    debuginfod->debuginfod_set_progressfn(debuginfod->client, show_progress);
    debuginfod->notifier = notifier;
    debuginfod->progress = progress;
    *out = TAKE(debuginfod);
    return NULL;
}

void debuginfod_free(struct debuginfod *debuginfod)
{
    if (debuginfod)
        debuginfod->debuginfod_end(debuginfod->client);
    free(debuginfod);
}

static void note_failure(struct debuginfod *debuginfod, int code)
{
    if (code == ENOENT || code == debuginfod->last_failure)
        return;
    debuginfod->last_failure = code;
    debuginfod->has_given_up = code == ETIME || code == ETIMEDOUT;
    notify(debuginfod->notifier, "debuginfod: cannot fetch %s: %s%s", debuginfod->what,
           strerror(code), debuginfod->has_given_up ? "; no more files are asked for" : "");
}

// The path of the file in the cache, or NULL. The caller frees it.
static char *download(struct debuginfod *debuginfod, enum artifact artifact, const char *build_id)
{
    char *path = NULL;
    fetching = debuginfod;
    const int result = (artifact == ARTIFACT_EXECUTABLE ? debuginfod->debuginfod_find_executable
                                                        : debuginfod->debuginfod_find_debuginfo)(
        debuginfod->client, (const unsigned char *)build_id, 0, &path);
    if (debuginfod->progress)
        debuginfod->progress(NULL, 0, 0);
    if (result < 0) {
        note_failure(debuginfod, -result);
        return NULL;
    }
    close(result);
    if (debuginfod->debuginfod_get_url(debuginfod->client))
        notify(debuginfod->notifier, "debuginfod: fetched %s", debuginfod->what);
    return path;
}

static struct error *open_checked(const char *path, enum artifact artifact, const char *build_id,
                                  struct module **out)
{
    OWNED(module) struct module *module = NULL;
    TRY(module_open_path(path, &module));
    if (strcmp(module->build_id, build_id) != 0)
        return error_new("its build id is %s, not %s",
                         module->build_id[0] ? module->build_id : "absent", build_id);
    if (artifact == ARTIFACT_EXECUTABLE && module_is_debug_file(module))
        return error_new("it has no code");
    *out = TAKE(module);
    return NULL;
}

struct module *debuginfod_fetch(struct debuginfod *debuginfod, enum artifact artifact,
                                const char *build_id, const char *name)
{
    if (!debuginfod || debuginfod->has_given_up || !build_id[0] || is_interrupted())
        return NULL;
    OWNED(heap)
    char *what = format("%s%s", artifact == ARTIFACT_DEBUG_FILE ? "the debug file of " : "", name);
    debuginfod->what = what;
    OWNED(heap) char *path = download(debuginfod, artifact, build_id);
    struct module *module = NULL;
    OWNED(error)
    struct error *error = path ? open_checked(path, artifact, build_id, &module) : NULL;
    if (error) {
        notify(debuginfod->notifier, "debuginfod: what it gave for %s is not used: %s", what,
               error->message);
        unlink(path); // Or the cache would keep giving it.
    }
    return module;
}
