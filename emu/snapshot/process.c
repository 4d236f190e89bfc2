#include "snapshot/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "snapshot/notes.h"

// From the kernel's Documentation/admin-guide/mm/pagemap.rst.
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)
#define PAGE_IS_OF_FILE (UINT64_C(1) << 61)

// From the same page: the PAGEMAP_SCAN request of Linux 6.7, which older headers lack.
struct page_scan {
    uint64_t size, flags, start, end, walk_end, results, result_count, max_pages;
    uint64_t inverted, all_of, any_of, reported;
};
#define SCAN_PAGES _IOWR('f', 16, struct page_scan)
#define SCAN_PRESENT (1U << 3)
#define SCAN_SWAPPED (1U << 4)

#define START_TIME_FIELD 22 // Of /proc/PID/stat, counted from 1 as in proc(5).

struct process_memory {
    struct memory memory;
    int descriptor;
};

static enum presence process_memory_read(struct memory *memory, uint64_t address, void *out,
                                         size_t size)
{
    const int descriptor = ((const struct process_memory *)memory)->descriptor;
    return pread(descriptor, out, size, (off_t)address) == (ssize_t)size ? MEMORY_PRESENT
                                                                         : MEMORY_LOST;
}

static void process_memory_free(struct memory *memory)
{
    descriptor_cleanup(&((struct process_memory *)memory)->descriptor);
    free(memory);
}

struct error *read_proc_file(pid_t lwp, const char *name, struct buffer *out)
{
    OWNED(heap) char *path = format("/proc/%d/%s", lwp, name);
    return read_whole_file(path, out);
}

struct error *open_proc_file(pid_t lwp, const char *name, int *descriptor)
{
    OWNED(heap) char *path = format("/proc/%d/%s", lwp, name);
    *descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return *descriptor < 0 ? error_from_errno("%s", path) : NULL;
}

int64_t process_start_time(pid_t pid)
{
    OWNED(vector) struct buffer stat = {0};
    // The second field is the name in parentheses, which may hold anything.
    const char *field =
        failed(read_proc_file(pid, "stat", &stat)) ? NULL : strrchr((char *)stat.items, ')');
    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 0;
    const int64_t tick = NANOSECONDS_A_SECOND / sysconf(_SC_CLK_TCK);
    return wall_clock_offset(CLOCK_BOOTTIME) + strtoll(field, NULL, 10) * tick;
}

// A file that is mapped again after it was unmapped may have been rewritten in between.
static struct mapped_file *file_of_line(struct snapshot *snapshot, const char *name,
                                        const struct file_identity *identity)
{
    struct mapped_file *file = snapshot_file_for_mapping(snapshot, name, identity);
    if (file && file->regions.count == 0 && file->identity.mapped_by < identity->mapped_by &&
        file_status_of(name).changed + LONGEST_TICK > file->identity.mapped_by)
        return snapshot_add_file(snapshot, file->path, identity);
    return file;
}

// START-END PERMISSIONS OFFSET DEVICE INODE [PATH]
static void add_region(struct snapshot *snapshot, char *line, struct file_identity identity)
{
    struct range range;
    range.start = strtoull(line, &line, 16);
    range.end = strtoull(line + 1, &line, 16);
    const uint32_t access =
        (line[1] == 'r' ? PF_R : 0) | (line[2] == 'w' ? PF_W : 0) | (line[3] == 'x' ? PF_X : 0);
    const uint32_t sharing = line[4] == 's' ? REGION_SHARED : 0;
    const uint64_t offset = strtoull(line + strlen(" rwxp"), &line, 16);
    const uint32_t major = (uint32_t)strtoul(line, &line, 16);
    const uint32_t minor = (uint32_t)strtoul(line + 1, &line, 16);
    identity.device = makedev(major, minor);
    identity.inode = strtoull(line, &line, 10);

    char *path = line + strspn(line, " ");
    for (char *newline; (newline = strstr(path, "\\012"));) {
        *newline = '\n';
        memmove(newline + 1, newline + 4, strlen(newline + 4) + 1);
    }
    struct mapped_file *file = file_of_line(snapshot, path, &identity);
    vector_push(&snapshot->regions,
                (struct region){range, file ? access | sharing : access, file, offset});
}

// The start time is rounded down to a tick, within which a program can be both built and run.
static int64_t earliest_new_mapping(const struct snapshot *snapshot)
{
    if (snapshot->regions_read_at || !snapshot->pid)
        return snapshot->regions_read_at;
    const int64_t start = process_start_time((pid_t)snapshot->pid);
    return start ? start + NANOSECONDS_A_SECOND / sysconf(_SC_CLK_TCK) : 0;
}

struct error *process_read_regions(struct snapshot *snapshot, pid_t lwp)
{
    OWNED(vector) struct buffer maps = {0};
    TRY(read_proc_file(lwp, "maps", &maps));
    const struct file_identity times = {.mapped_after = earliest_new_mapping(snapshot),
                                        .mapped_by = wall_clock_now()};
    snapshot->regions_read_at = times.mapped_by;
    snapshot->regions.count = 0;
    char *rest = NULL;
    for (char *line = strtok_r((char *)maps.items, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest))
        add_region(snapshot, line, times);
    snapshot_index_regions(snapshot);
    return NULL;
}

// The pid by which a process knows itself, which is the last that its status lists.
static uint64_t own_pid(pid_t pid)
{
    OWNED(vector) struct buffer status = {0};
    char *next = failed(read_proc_file(pid, "status", &status))
                     ? NULL
                     : strstr((char *)status.items, "\nNStgid:");
    uint64_t own = (uint64_t)pid;
    for (next = next ? next + strlen("\nNStgid:") : NULL; next && *next == '\t';)
        own = strtoull(next + 1, &next, 10);
    return own;
}

// The path is under this machine's own /tmp if that is the same place, to outlast the process.
char *process_perf_map_path(pid_t pid)
{
    OWNED(heap) char *root = format("/proc/%d/root", pid);
    OWNED(heap) char *directory = path_in_root(root, "/tmp");
    struct stat theirs;
    struct stat ours;
    const bool is_other = stat(directory, &theirs) == 0 && stat("/tmp", &ours) == 0 &&
                          (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino);
    return format("%s/perf-%" PRIu64 ".map", is_other ? directory : "/tmp", own_pid(pid));
}

struct error *process_read_identity(struct snapshot *snapshot, pid_t lwp)
{
    OWNED(vector) struct buffer status = {0};
    TRY(read_proc_file(lwp, "status", &status));
    const char *text = (const char *)status.items;
    const char *name = text + strcspn(text, "\t") + 1;
    const char *pid = strstr(text, "\nTgid:");
    if (!pid)
        return error_new("/proc/%d/status has no Tgid", lwp);
    memcpy(snapshot->command, name, smaller(strcspn(name, "\n"), sizeof snapshot->command - 1));
    snapshot->pid = (uint32_t)strtoul(pid + strlen("\nTgid:"), NULL, 10);
    return NULL;
}

struct error *process_connect(struct snapshot *snapshot, pid_t lwp, struct memory **out)
{
    OWNED(descriptor) int descriptor = -1;
    TRY(open_proc_file(lwp, "mem", &descriptor));
    TRY(read_proc_file(lwp, "auxv", &snapshot->auxv));
    struct process_memory *memory = NEW(struct process_memory);
    *memory = (struct process_memory){{.read = process_memory_read, .free = process_memory_free},
                                      descriptor_take(&descriptor)};
    *out = &memory->memory;
    return NULL;
}

struct error *process_check_proc(void)
{
    char link[sizeof "4294967295"] = {0};
    OWNED(heap) char *pid = format("%d", getpid());
    return readlink("/proc/self", link, sizeof link - 1) > 0 && strcmp(link, pid) == 0
               ? NULL
               : error_new("/proc is not mounted for this pid namespace");
}

struct error *process_open(pid_t lwp, struct snapshot **out)
{
    TRY(process_check_proc());
    OWNED(heap) char *name = format("process %d", lwp);
    OWNED(snapshot) struct snapshot *snapshot = snapshot_new(name, arch_of_host());
    snapshot->is_live = true;
    TRY(process_connect(snapshot, lwp, &snapshot->memory));
    TRY(process_read_identity(snapshot, lwp));
    TRY(process_read_regions(snapshot, lwp));
    *out = TAKE(snapshot);
    return NULL;
}

// Returns how many bytes the kernel gave; 0 on failure.
static size_t read_register_set(pid_t lwp, uintptr_t type, void *out, size_t size)
{
    struct iovec where = {out, size};
    return ptrace(PTRACE_GETREGSET, lwp, type, &where) == 0 ? where.iov_len : 0;
}

static void read_sve_header(struct thread *thread, uint32_t type)
{
    uint8_t bytes[SVE_HEADER_SIZE];
    const size_t size = read_register_set((pid_t)thread->lwp, type, bytes, sizeof bytes);
    struct reader header = reader_of(bytes, size, 0);
    thread_take_sve_header(thread, type, &header);
}

struct error *process_read_thread(pid_t lwp, struct thread *out)
{
    const struct arch *arch = arch_of_host();
    *out = (struct thread){.lwp = (uint32_t)lwp};
    const size_t size = read_register_set(lwp, NT_PRSTATUS, out->regset, sizeof out->regset);
    if (size == 0)
        return error_from_errno("thread %d: cannot read its registers", lwp);
    if (size != arch->regset_words * sizeof(uint64_t))
        return error_coded(ENOTSUP, "thread %d is 32-bit; only 64-bit processes are supported",
                           lwp);

    if (arch->tls_regset_word)
        out->tls_base = out->regset[arch->tls_regset_word];
    else
        read_register_set(lwp, NT_ARM_TLS, &out->tls_base, sizeof out->tls_base);
    uint64_t data_and_code_masks[2] = {0};
    if (arch->has_pointer_authentication)
        read_register_set(lwp, NT_ARM_PAC_MASK, data_and_code_masks, sizeof data_and_code_masks);
    out->pac_mask = data_and_code_masks[1];
    if (arch->has_sve) {
        read_sve_header(out, NT_ARM_SVE);
        read_sve_header(out, NOTE_STREAMING_SVE);
    }
    return NULL;
}

// Where in the range the first page in use is: its end if there is none, and its start if the
// kernel cannot tell. Sanitizers and runtimes reserve terabytes, which take seconds to list.
static uint64_t skip_unused_pages(int pagemap, struct range range)
{
    uint64_t start_end_and_kind[3] = {0};
    struct page_scan scan = {
        .size = sizeof scan,
        .start = range.start,
        .end = range.end,
        .results = (uintptr_t)start_end_and_kind,
        .result_count = 1,
        .max_pages = 1,
        .any_of = SCAN_PRESENT | SCAN_SWAPPED,
    };
    const int found = ioctl(pagemap, SCAN_PAGES, &scan);
    return found < 0 ? range.start : found ? start_end_and_kind[0] : range.end;
}

// Adds the pages that the range touches, if they are in use and have none of the `unwanted` flags.
static struct error *add_pages(int pagemap, struct range range, uint64_t unwanted,
                               struct ranges *out)
{
    const uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
    range.end = align_up(range.end, page_size);
    uint64_t entries[4096];
    for (uint64_t page = range.start / page_size; page < range.end / page_size;) {
        const size_t count = smaller(COUNT_OF(entries), range.end / page_size - page);
        TRY(read_at(pagemap, page * sizeof *entries, entries, count * sizeof *entries));
        for (size_t i = 0; i < count; i++, page++) {
            if (entries[i] & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED) && !(entries[i] & unwanted))
                ranges_add(out, page * page_size, (page + 1) * page_size);
        }
        if (page < range.end / page_size)
            page =
                skip_unused_pages(pagemap, (struct range){page * page_size, range.end}) / page_size;
    }
    return NULL;
}

struct error *process_written_pages(int pagemap, struct range range, struct ranges *out)
{
    return add_pages(pagemap, range, PAGE_IS_OF_FILE, out);
}

bool process_file_is_deleted(const struct mapped_file *file)
{
    return path_is_deleted(file->path);
}

// A module that is gone can be had only from the process.
static bool is_only_in_memory(const struct mapped_file *file)
{
    return strcmp(file->path, VDSO_NAME) == 0 ||
           (process_file_is_deleted(file) && mapped_file_may_be_code(file));
}

// Shared memory is anonymous or shows as a deleted file, and may hold a coroutine's stack. Reading
// the part that is not in use would make the kernel allocate it.
static bool may_be_shared_memory(const struct region *region)
{
    return !region->file || (region->access & PF_W && process_file_is_deleted(region->file));
}

struct error *process_pages_to_dump(const struct snapshot *snapshot, pid_t lwp, struct ranges *out)
{
    OWNED(descriptor) int pagemap = -1;
    TRY(open_proc_file(lwp, "pagemap", &pagemap));
    vector_each(region, &snapshot->regions) {
        const struct mapped_file *file = region->file;
        if (!(region->access & PF_R))
            continue;
        if (file && is_only_in_memory(file)) {
            ranges_add(out, region->range.start, region->range.end);
            continue;
        }
        const bool vouches = region->offset == 0 || snapshot_region_may_be_relro(snapshot, region);
        if (file && vouches && !text_starts_with(file->path, "/dev/"))
            ranges_add(out, region->range.start, region->range.start + MEMORY_PAGE);
        const uint64_t unwanted = may_be_shared_memory(region) ? 0 : PAGE_IS_OF_FILE;
        if (region->range.start <= INT64_MAX) // The page map ends before [vsyscall].
            TRY(error_wrap(add_pages(pagemap, region->range, unwanted, out), "/proc/%d/pagemap",
                           lwp));
    }
    ranges_normalize(out);
    return NULL;
}

struct error *process_list_threads(pid_t pid, struct numbers *out)
{
    OWNED(heap) char *path = format("/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return errno == ENOENT ? error_coded(ESRCH, "process %d: no such process", pid)
                               : error_from_errno("%s", path);
    for (const struct dirent *entry; (entry = readdir(threads));) {
        uint64_t lwp = 0;
        if (text_to_number(entry->d_name, &lwp))
            vector_push(out, lwp);
    }
    closedir(threads);
    return NULL;
}

void process_list_children(pid_t lwp, struct numbers *out)
{
    OWNED(heap) char *name = format("task/%d/children", lwp);
    OWNED(vector) struct buffer text = {0};
    if (failed(read_proc_file(lwp, name, &text)))
        return;
    char *next = (char *)text.items;
    for (uint64_t pid; (pid = strtoull(next, &next, 10));)
        vector_push(out, pid);
}
