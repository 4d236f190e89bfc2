#include "cli/mishaps.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/guard.h"
#include "cli/commands.h"
#include "snapshot/process.h"

#define CUT_SHORT "%s: it was cut short while in use, or its disk failed"

// It is never touched, so it costs only what an allocation can fail for: address space, and commit.
#define SPARE_SIZE (32U << 20)

// Neither a signal handler nor the allocator has a context.
static atomic_bool is_outlasting;
static _Atomic enum lost_page_policy on_lost_page;
static _Atomic(char *) lost_file;
static atomic_bool is_memory_short;
static _Atomic(void *) spare;

_Noreturn void out_of_memory(void)
{
    fputs("corewind: out of memory\n", stderr);
    _exit(STATUS_CANNOT_RUN);
}

bool catches_lost_pages(void)
{
    return true;
}

bool release_spare_memory(void)
{
    void *memory = atomic_exchange(&spare, NULL);
    sparse_free(memory, SPARE_SIZE);
    if (memory)
        is_memory_short = true;
    return memory != NULL;
}

struct error *check_mishaps(void)
{
    if (lost_file)
        return error_coded(EIO, CUT_SHORT, lost_file);
    return is_memory_short ? error_coded(ENOMEM, "out of memory") : NULL;
}

void outlast_mishaps(enum lost_page_policy policy)
{
    on_lost_page = policy;
    if (!atomic_exchange(&is_outlasting, true))
        spare = sparse_allocate(SPARE_SIZE);
}

static bool replace_with_zeros(struct range range)
{
    void *start = (void *)(uintptr_t)range.start; // NOLINT(performance-no-int-to-ptr)
    return mmap(start, range.end - range.start, PROT_READ | PROT_WRITE,
                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

// Cores, modules and recordings are mapped. The fault comes from plain reads of them, never from
// within the allocator, so the handler may use it.
static void take_lost_page(int number, siginfo_t *fault, void *context)
{
    (void)context;
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_taken)) // Another thread is ending the process.
        pause();
    const int saved = errno;
    OWNED(snapshot) struct snapshot *self = snapshot_new("corewind", arch_of_host());
    const struct region *region = failed(process_read_regions(self, getpid()))
                                      ? NULL
                                      : snapshot_region_at(self, (uintptr_t)fault->si_addr);
    if (fault->si_code != BUS_ADRERR || !region || !region->file) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    const bool goes_on =
        is_outlasting && !(region->access & PF_X) && replace_with_zeros(region->range);
    if (!goes_on || on_lost_page == LOST_PAGE_IS_NOTED)
        print_note(CUT_SHORT, region->file->path);
    else if (!lost_file)
        lost_file = copy_text(region->file->path);
    if (!goes_on)
        _exit(STATUS_CANNOT_RUN);
    atomic_flag_clear(&is_taken);
    errno = saved;
}

void catch_lost_pages(void)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = take_lost_page, .sa_flags = SA_SIGINFO},
              NULL);
}
