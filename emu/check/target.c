#include "check/target.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

char *find_program(const char *name)
{
    if (strchr(name, '/'))
        return copy_text(name);
    const char *search_path = getenv("PATH");
    OWNED(heap) char *directories = copy_text(search_path ? search_path : "/usr/bin:/bin");
    char *rest = directories;
    for (const char *directory; (directory = strsep(&rest, ":"));) {
        OWNED(heap) char *path = path_join(directory[0] ? directory : ".", name);
        if (access(path, X_OK) == 0 && !is_directory(path))
            return TAKE(path);
    }
    return NULL;
}

// The parent closes its end of `go` when the child may start, or by dying.
_Noreturn static void run_child(const char *path, const struct launch *launch, pid_t parent, int go,
                                int outcome)
{
    char nothing;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGXFSZ, SIG_DFL);
    if (launch->output_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    if (read(go, &nothing, 1) == 0 && getppid() == parent)
        execv(path, launch->argv);
    const int cause = errno;
    _exit(write(outcome, &cause, sizeof cause) < 0 ? 126 : 127);
}

struct error *spawn_child(const char *path, const struct launch *launch, long ptrace_options,
                          pid_t *out)
{
    int go[2];
    int outcome[2];
    if (pipe2(go, O_CLOEXEC) != 0 || pipe2(outcome, O_CLOEXEC) != 0)
        return error_from_errno("%s: cannot start it", path);
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child == 0) {
        close(go[1]);
        run_child(path, launch, parent, go[0], outcome[1]);
    }

    struct error *error = NULL;
    if (child < 0) {
        error = error_from_errno("%s: cannot start it", path);
    } else if (ptrace(PTRACE_SEIZE, child, 0, ptrace_options) != 0) {
        error = error_from_errno("%s: cannot trace it", path);
        kill(child, SIGKILL);
    }
    close(go[0]);
    close(go[1]);
    close(outcome[1]);
    if (!error && read(outcome[0], &errno, sizeof errno) > 0)
        error = error_from_errno("%s: cannot run it", path);
    close(outcome[0]);

    if (error && child > 0)
        waitpid(child, NULL, __WALL);
    *out = error ? 0 : child;
    return error;
}

struct error *target_launch(const struct launch *launch, struct target **out)
{
    OWNED(heap) char *path = find_program(launch->argv[0]);
    if (!path)
        return error_new("%s: no such program on PATH", launch->argv[0]);

    // What is not ELF may be a script, whose interpreter is this machine's.
    OWNED(module) struct module *program = NULL;
    OWNED(error) struct error *error = module_open_path(path, &program);
    if (error && error->code != ENOEXEC)
        return TAKE(error);
    const struct arch *arch = program ? program->file->arch : arch_of_host();

    // On arm64 itself, stepping by ptrace never gets through a load-exclusive loop.
    if (arch == &arch_arm64)
        return target_launch_qemu(launch, path, out);
    if (arch != arch_of_host())
        return error_new("%s: an x86-64 program can be swept only on x86-64", path);
    return target_launch_ptrace(launch, path, out);
}

void target_free(struct target *target)
{
    if (!target)
        return;
    strings_cleanup(&target->notes);
    target->ops->free(target);
}
