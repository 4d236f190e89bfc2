/* libcorewind: corewind's stack unwinder, for Linux on x86-64 and arm64.
 *
 * There are three kinds of handle:
 *
 *   corewind_snapshot  a core, a case or a running process, whose threads can be unwound
 *   corewind_profiler  the processes of a profile, whose samples can be unwound
 *   corewind_module    one ELF file, whose unwind rules can be looked up
 *
 * Errors. A function that can fail returns NULL, or an error for corewind_error_free. Its results
 * count only if it succeeds. A stack that stops early is no error; see corewind_stack_end. No
 * argument may be NULL unless its function says so.
 *
 * The process. The library never prints or exits, starts no process, and changes no signal handler,
 * signal mask or resource limit. It opens no connection unless COREWIND_DEBUGINFOD is set. It reads
 * files and does not map them, and keeps a descriptor open for each of 128 KiB or more.
 *
 * Broken handles. A handle breaks if a file that it uses shrinks, or if descriptors or memory run
 * out. Every later call on it that can fail gives the same error, so close it and open another.
 * Other handles go on working. When memory has run out, what the call and its handle held is not
 * given back, not even by closing. Lines are read by libdw, which aborts if some of its own
 * allocations fail; it is called only while 8 MiB are to be had.
 *
 * Threads. Handles share nothing, so each thread may use its own with no lock. A handle and its
 * stack may pass between threads, but only one may use them at a time.
 *
 * Growth. A struct that the caller fills starts with `size`, which must be its sizeof; members
 * that are left zero have their defaults. A newer library takes an older caller's structs, and an
 * older one takes a newer caller's if the members that it does not know are zero. Structs that the
 * library fills may gain members at their end, and enums may gain values.
 *
 * Text. Names and messages are UTF-8, with control characters and invalid bytes as \xNN.
 */

#ifndef COREWIND_H
#define COREWIND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Such as "0.1.0". */
const char *corewind_version(void);

/* Errors */

struct corewind_error;

enum corewind_code {
    COREWIND_INVALID_ARGUMENT = 1, /* The call itself is wrong. */
    COREWIND_BAD_INPUT,            /* A file is damaged, of no known kind, or past a limit. */
    COREWIND_NOT_FOUND,            /* There is no such file, blob, process or address. */
    COREWIND_NOT_PERMITTED,        /* The file may not be read, or the process not be traced. */
    COREWIND_UNSUPPORTED,     /* It is for another architecture, or a core is given for a module. */
    COREWIND_MISSING_LIBRARY, /* One that is loaded on first use, such as libdw, is absent. */
    COREWIND_SYSTEM_ERROR,    /* The system refused something else, such as a descriptor. */
    COREWIND_FILE_LOST,       /* A file in use has shrunk, or its disk has failed. */
    COREWIND_NO_MEMORY
};

enum corewind_code corewind_error_code(const struct corewind_error *error);

/* One line that names the file and the cause. It lasts as long as the error. */
const char *corewind_error_message(const struct corewind_error *error);

/* Takes NULL too, as do the functions that close handles. */
void corewind_error_free(struct corewind_error *error);

/* Options, for any handle. They are copied, and NULL stands for the defaults. */

struct corewind_options {
    size_t size;

    /* A mapped file is sought at the path that the process had for it, and is used only if it is
     * the same build. These give other places for it and for its debug file. */
    const char *executable;         /* The main program. */
    const char *sysroot;            /* Stands for / in the process's paths. */
    const char *const *module_dirs; /* Searched at any depth. The list ends with NULL. */
    const char *store;              /* A case's blobs; by default, the nearest store above it. */

    /* Hears what is worth knowing but no error, such as why a module is missing. It is called at
     * the end of a call, on its thread, and must not use the handle. */
    void (*on_note)(void *context, const char *note);
    void *context;

    uint64_t flags; /* Any of the following. */
};

/* Fetch missing files by build id from the servers in $DEBUGINFOD_URLS. */
#define COREWIND_DEBUGINFOD 1U
/* Take unwind data as it is, even where the machine code proves it wrong. */
#define COREWIND_TRUST_CFI 2U

/* Stacks. A stack belongs to the handle that gave it, and lasts until that is asked to unwind
 * again, is told of an event, or is closed. */

struct corewind_stack;

uint32_t corewind_stack_thread(const struct corewind_stack *stack);

/* The number of frames. Frame 0 is the innermost. */
size_t corewind_stack_depth(const struct corewind_stack *stack);

/* Whether the last frame is proven to be the bottom. If not, the frames so far are still right. */
bool corewind_stack_is_complete(const struct corewind_stack *stack);

/* "complete", or why the walk stopped, such as "missing_module". It lasts for good. */
const char *corewind_stack_end(const struct corewind_stack *stack);

/* How much to look up about a frame. Each costs more than the one before. */
enum corewind_detail {
    COREWIND_ADDRESSES,
    COREWIND_NAMES,
    COREWIND_LINES /* Inlined calls, files and lines too. */
};

/* A place in the source. What is not known is NULL or 0. */
struct corewind_place {
    const char *function;
    const char *file;
    uint32_t line;
    const struct corewind_place *inlined_into; /* Where it is called, if it is inlined. */
};

struct corewind_frame {
    /* An instruction in the process: the one that was interrupted, or else the last byte of a call.
     * It is 0 for a frame that an interpreter runs, which stands before the interpreter's own. */
    uint64_t address;
    bool is_interrupted;

    const char *module;      /* The file's path, byte for byte; NULL for code in no file. */
    uint64_t module_address; /* `address` as that file's own headers and symbols have it. */

    const char *text;                   /* As a case has it, such as "libc.so.6+0x2777f". */
    const char *function;               /* NULL if it has no name, or none was asked for. */
    const struct corewind_place *place; /* The innermost. NULL unless there is a name or a line. */
};

/* The frame lasts until the next call of this function on the stack, and no longer than that. */
struct corewind_error *corewind_stack_frame(struct corewind_stack *stack, size_t index,
                                            enum corewind_detail detail,
                                            const struct corewind_frame **frame);

/* Snapshots */

struct corewind_snapshot;

/* Opens a core, plain or compressed with zstd, a case or a bundle. A case's blobs must be at hand.
 */
struct corewind_error *corewind_snapshot_open(const char *path,
                                              const struct corewind_options *options,
                                              struct corewind_snapshot **snapshot);

/* Pauses another process, copies what its stacks need, and lets it go on. That takes a thread for
 * the length of the call, and the right to ptrace. Meanwhile the kernel sends the caller SIGCHLD,
 * and no other thread may trace that process, or wait for it or for any child. The copy
 * is kept in a file with no name under $TMPDIR. */
struct corewind_error *corewind_snapshot_open_process(int32_t pid,
                                                      const struct corewind_options *options,
                                                      struct corewind_snapshot **snapshot);

size_t corewind_snapshot_thread_count(const struct corewind_snapshot *snapshot);

/* Unwinds the thread with that index, with the frames of its language runtimes. In a core, thread 0
 * is the one that caused the dump. */
struct corewind_error *corewind_snapshot_unwind(struct corewind_snapshot *snapshot, size_t index,
                                                struct corewind_stack **stack);

void corewind_snapshot_close(struct corewind_snapshot *snapshot);

/* Profilers. Processes that map the same file share its module and its unwind table. Give events
 * and samples in the order of their times. */

struct corewind_profiler;

/* `machine` is EM_X86_64 or EM_AARCH64, for samples from elsewhere; or 0, for those of the running
 * kernel, whose vDSO is then used. */
struct corewind_error *corewind_profiler_open(uint16_t machine,
                                              const struct corewind_options *options,
                                              struct corewind_profiler **profiler);

/* What to ask of perf in perf_event_attr.sample_regs_user. */
uint64_t corewind_profiler_register_mask(const struct corewind_profiler *profiler);

enum corewind_event_kind {
    /* The process is running here: replace what is known of it with what /proc says. `time` must be
     * the present. A sample from before then gets no frames, and ends in "mapping_pending". */
    COREWIND_RUNNING = 1,
    COREWIND_MAP,  /* PERF_RECORD_MMAP2. It replaces what the process had in that range. */
    COREWIND_EXEC, /* PERF_RECORD_COMM with PERF_RECORD_MISC_COMM_EXEC */
    COREWIND_FORK, /* PERF_RECORD_FORK, of a process or a thread. */
    COREWIND_EXIT  /* PERF_RECORD_EXIT. A process is freed soon after its last thread. */
};

struct corewind_event {
    size_t size;
    enum corewind_event_kind kind;
    uint32_t pid;
    uint32_t tid;        /* 0 stands for the main thread. */
    uint32_t parent_pid; /* For COREWIND_FORK; a new thread's is its own pid. */
    uint64_t time;       /* In nanoseconds of any one clock, as PERF_SAMPLE_TIME gives it. */

    /* For COREWIND_MAP. */
    uint64_t address;
    uint64_t length;
    uint64_t offset;
    const char *path; /* As perf gives it: "//anon" and "[vdso]" too. */
    /* With a build id, or a device and an inode, a file that has been replaced is not mistaken for
     * the one that was mapped. Give whichever perf does. */
    const uint8_t *build_id;
    size_t build_id_size;
    uint64_t device; /* As makedev gives it. */
    uint64_t inode;
    uint32_t inode_generation;
    uint32_t protection; /* PROT_READ, PROT_WRITE and PROT_EXEC. Code must have the last. */
};

struct corewind_error *corewind_profiler_report(struct corewind_profiler *profiler,
                                                const struct corewind_event *event);

/* A sample of a 64-bit process. */
struct corewind_sample {
    size_t size;
    uint32_t pid;
    uint32_t tid;
    uint64_t time;

    /* PERF_SAMPLE_REGS_USER: one value for each bit of the mask, from the lowest. They must include
     * the program counter and the stack pointer. */
    uint64_t register_mask;
    const uint64_t *registers;

    /* PERF_SAMPLE_STACK_USER: the bytes from the stack pointer up, as many as `dyn_size` says. */
    const void *stack;
    size_t stack_size;

    uint32_t misc;       /* From its perf_event_header. It tells a sample in the kernel. */
    uint32_t precise_ip; /* From its perf_event_attr, if that is of a hardware event. */
};

/* The stack has the frames of machine code only: a sample lacks an interpreter's heap. */
struct corewind_error *corewind_profiler_unwind(struct corewind_profiler *profiler,
                                                const struct corewind_sample *sample,
                                                struct corewind_stack **stack);

void corewind_profiler_close(struct corewind_profiler *profiler);

/* Modules. Addresses are the file's own, and registers go by their DWARF numbers. */

struct corewind_module;

struct corewind_error *corewind_module_open(const char *path,
                                            const struct corewind_options *options,
                                            struct corewind_module **module);

struct corewind_range {
    uint64_t start;
    uint64_t end; /* The first address after it. */
};

enum corewind_location_kind {
    COREWIND_UNKNOWN,   /* The value is lost. */
    COREWIND_UNCHANGED, /* It is still in its register. */
    COREWIND_VALUE,     /* It is base + offset. */
    COREWIND_SAVED      /* It is in memory at base + offset. */
};

#define COREWIND_CFA 255 /* As a base: the canonical frame address. */

struct corewind_location {
    enum corewind_location_kind kind;
    uint32_t base;
    int32_t offset;
};

enum corewind_rule_kind {
    COREWIND_STEP,    /* The locations lead to the caller. */
    COREWIND_BOTTOM,  /* There is no caller. */
    COREWIND_SIGNAL,  /* The kernel's signal frame is at the stack pointer. */
    COREWIND_SPECIAL, /* There is a way to the caller, but locations cannot say it: see `text`. */
    COREWIND_STOP     /* No way to the caller is known: see `text`. */
};

#define COREWIND_REGISTERS 32

struct corewind_rule {
    enum corewind_rule_kind kind;
    struct corewind_range range; /* It holds at least here. */
    const char *text;            /* Such as "cfa=rsp+48 ra=[cfa-8] rbp=[cfa-16]". */
    const char *source;          /* Such as ".eh_frame", or "inferred" from the machine code. */

    /* For COREWIND_STEP: the canonical frame address, and the caller's values. */
    struct corewind_location cfa;
    struct corewind_location return_address;
    struct corewind_location registers[COREWIND_REGISTERS];
};

/* How to get from an instruction to its function's caller. The rule lasts until the next call on
 * the module. An address outside its code gives COREWIND_NOT_FOUND. */
struct corewind_error *corewind_module_rule(struct corewind_module *module, uint64_t address,
                                            const struct corewind_rule **rule);

/* The code with which the module starts a process, which is the bottom of a main thread's stack. It
 * is recognised by what it does, with no need of symbols. Most libraries have none. The ranges last
 * as long as the module. */
struct corewind_error *corewind_module_entry_stubs(struct corewind_module *module,
                                                   const struct corewind_range **ranges,
                                                   size_t *count);

void corewind_module_close(struct corewind_module *module);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
