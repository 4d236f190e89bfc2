// What the unwinder and its host exchange: load-time constants, map contents and records.
// The layouts are the same for both target architectures and on every engine.

#pragma once

#include <stdint.h>

#include "outcomes.h"
#include "rule.h"

#define MAX_FRAMES 1024

// Fixed when the object is loaded, so the verifier drops the branches not taken.
struct config {
    uint8_t replay;          // Start from the `replay` map, not from the perf context.
    uint8_t explain;         // Send a record for every rule, read and step.
    uint8_t is_staged;       // In replay: find the process's memory through `staged_pages`.
    uint8_t copies_failures; // In production: send the registers and memory of a walk that fails.
    uint8_t is_profile;     // Remember rules from walk to walk, and read no window below the stack.
    uint8_t ticks_a_sample; // If not 0, on_sample counts its runs and walks at one in so many.
    uint16_t machine;       // The target's EM_*, which the object is built with.

    // The rest is for production.
    uint64_t pac_mask;      // The bits that pointer authentication uses.
    uint64_t cgroup;        // If not 0, the id of the cgroup that a thread must be in or below.
    uint32_t pid_namespace; // The inode of the one that the host is in; 0 for the initial one.
    uint32_t off_cpu_limit; // A thread that blocks is walked if a random number is at most this.
};

// The programs that are reached by tail call, in the order in which they run.
// PROGRAM(slot in the program array, function)
#define TAIL_PROGRAMS(PROGRAM)         \
    PROGRAM(PROGRAM_WALK, walk_native) \
    RUNTIMES(RUNTIME_PROGRAM, PROGRAM) \
    PROGRAM(PROGRAM_REPORT, report_trace)
#define RUNTIME_PROGRAM(NAME, name, rows, has_data, steps, interprets, PROGRAM) \
    interprets(PROGRAM(PROGRAM_##NAME, walk_##name))

#define PROGRAM_CONSTANT(constant, function) constant,
enum program {
    PROGRAM_NONE,
    TAIL_PROGRAMS(PROGRAM_CONSTANT) PROGRAM_COUNT
};
#undef PROGRAM_CONSTANT

struct registers {
    uint64_t value[MAX_REGISTERS];
    uint64_t known;   // Bit n: register n can be had.
    uint64_t spilled; // Bit n: value[n] is the address that holds it, which nobody has read yet.
};

// The architecture allows vectors of 128 to 2,048 bits, in steps of 128.
static inline bool is_vg(uint64_t value)
{
    return value >= 2 && value <= 32 && value % 2 == 0;
}

// The thread to unwind.
struct start_state {
    uint32_t pid;
    uint32_t tid;
    uint64_t tls_base;
    uint64_t pac_mask;
    struct registers registers;
};

#define MAX_FAULTS 64
#define MAX_MISSES 8

struct fault {
    uint64_t first;
    uint64_t last;
    uint64_t was_read; // Set by the unwinder.
};

struct replay {
    struct start_state start;
    uint64_t programs_done; // Bit n: the host has the frames of program n from an earlier walk.
    uint64_t fault_count;
    struct fault faults[MAX_FAULTS];

    // Set by the unwinder: pages that it wanted, and that were not staged.
    uint64_t miss_count;
    uint64_t misses[MAX_MISSES];
};

#define STAGED_PAGE_SIZE 4096

// A copy of one page of the snapshot, in the process that the kernel runs the unwinder in.
struct staged_page {
    uint64_t copy;
    uint32_t start; // Of the bytes that are there.
    uint32_t end;   // A little past the page, if a read may run on into the next.
};

// An LPM trie compares bytes from the first, so both fields are big-endian.
struct mapping_key {
    uint32_t prefix_length;
    uint32_t pid;
    uint64_t address;
};

#define MAPPING_KEY_BITS 96

struct mapping {
    uint64_t first;
    uint64_t last;
    uint64_t bias;   // Address in the process, less address in the ELF file.
    uint32_t id;     // The host's name for it; frames carry it back.
    uint32_t table;  // 0 if there is none.
    uint32_t rule;   // Without a table, the one rule for all of it.
    uint8_t is_code; // If not, `rule` is that of a function's first instruction.
    // The stack pointer that an entry stub left when it jumped on with a return address of 0.
    uint8_t is_stack_start;
    uint8_t program; // That of its runtime, to run after the native walk.
    // Its process puts modules where others were, so a walk may come here after this one has gone.
    uint8_t may_lapse;
    // With a program: the code in which its runtime keeps state in registers. See struct pinned.
    uint32_t pinning_offset; // From `first`.
    uint32_t pinning_size;
};

// What the unwinder has to know of the runtime in a mapping.
#define RUNTIME_DATA(NAME, name, rows, has_data, ...) has_data(struct name##_data name;)
struct runtime_data {
    union {
        RUNTIMES(RUNTIME_DATA)
    };
};
#undef RUNTIME_DATA

struct interpreter_key {
    uint32_t pid;
    uint32_t program;
};

// A site is one address in code that has no table. Its runtime works out a rule when a walk first
// meets it. Such code is replaced without notice, so its first bytes are part of the key.
//
// The other kind is a frame whose return address is 0. It has its table's id in place of its code.
struct site_key {
    uint32_t pid;
    uint16_t is_exact;
    uint16_t returns_to_zero;
    uint64_t address; // As a frame has it.
    uint64_t code;    // The 8 bytes at the program counter; 0 if they cannot be read.
};

struct site {
    uint32_t rule;
    uint32_t chain_rule; // The rule that follows the frame pointer.
    int32_t top;         // For `condition`: an offset from the stack pointer.
    int32_t offset;      // Of something that the runtime's step reads, in its own terms.
    uint32_t stamp; // Of all of its code, if the runtime's step has a way to check that; else 0.
    uint16_t condition;      // When `rule` holds and not `chain_rule`, in the runtime's terms.
    uint16_t gives_exact_sp; // `rule` does. Otherwise the caller's stack pointer may be higher.
};

struct page_key {
    uint64_t number; // ELF address >> PAGE_BITS
    uint64_t table;
};

struct page {
    uint32_t first_row;
    uint32_t row_count;
};

// The kernel pads array elements to 8 bytes, so rows are stored in blocks.
#define ROWS_PER_BLOCK 1024

struct row_block {
    uint32_t rows[ROWS_PER_BLOCK];
};

struct counters {
    uint64_t events[COUNTER_COUNT];
    uint64_t ends[END_COUNT];
    uint64_t ticks; // See config.ticks_a_sample.
};

// Every record in the ring buffer starts with one of these, as a uint32_t.
enum record_type {
    RECORD_TRACE,
    RECORD_REQUEST,
    RECORD_RULE,
    RECORD_READ,
    RECORD_STEP,
    RECORD_START,
    RECORD_PAGE,
    RECORD_RUNTIME,
    RECORD_DESCRIPTION,
};

enum frame_flag {
    FRAME_EXACT = 1 << 0,      // The leaf, or interrupted by a signal.
    FRAME_TRAMPOLINE = 1 << 1, // A signal trampoline.
    FRAME_AS_LOOP = 1 << 2,    // Generated code that runs in the frame of an interpreter's loop.
};

#define FRAME_SP_BITS 28

struct trace_frame {
    uint64_t address; // In the process: the program counter, less 1 unless it is exact.
    uint32_t mapping;
    uint32_t flags : 32 - FRAME_SP_BITS;
    uint32_t sp : FRAME_SP_BITS; // The low bits of its stack pointer.
};

enum trace_flag {
    TRACE_OFF_CPU = 1 << 0,     // The thread is about to block.
    TRACE_COPIED = 1 << 1,      // A start record and page records came before it.
    TRACE_INTERPRETED = 1 << 2, // A runtime record came just before it.
    TRACE_MAY_LAPSE = 1 << 3,   // It went through a mapping with `may_lapse`.
};

#define MAX_KERNEL_FRAMES 128

#define LABELS_LOST 2 // No description has an even id.

// Sent with only the frames in use. The kernel's own follow them, a uint64_t each, leaf first.
struct trace {
    uint32_t type;
    uint32_t end;
    uint64_t time; // CLOCK_MONOTONIC, in nanoseconds; 0 in replay.
    uint32_t pid;
    uint32_t tid;
    uint16_t flags;
    uint16_t kernel_count;
    uint32_t revision; // The `revision` map as the walk began. It has seen all corrections so far.
    uint64_t fault;    // The address of the last read that failed, or mapping that was missing.
    uint64_t code_pages; // How many the process has that are executable and not writable, or 0.
    uint64_t labels;     // The id of the description of the thread's labels, 0 or LABELS_LOST.
    uint64_t frame_count;
    struct trace_frame frames[MAX_FRAMES + MAX_KERNEL_FRAMES / 2];
};

// Which native frame runs a group of a runtime's frames.
enum anchor {
    ANCHOR_NONE,        // The group goes on.
    ANCHOR_ADDRESS,     // The runtime's frame that has an address.
    ANCHOR_ANY_ADDRESS, // Whichever has it. If none does, the group may be another thread's.
    ANCHOR_COUNTED,     // The runtime's next loop, counted from the bottom of the stack.
    ANCHOR_BOTTOM,      // None: they are on the stack that switched to this one.
    // This comes last, and has no frames. It says that the innermost loop has some, so a loop with
    // none is further out, where it spoils the count.
    ANCHOR_NO_IDLE_LOOP,
};

struct interpreted_frame {
    // The id of its function's description, or else the address of the runtime's object for that.
    // It is 0 for a bare anchor.
    uint64_t code;
    uint32_t position; // In the code.
    uint32_t check;    // Tells an object from whatever takes its address once it is freed.
    uint32_t address;  // The low bits of its anchor's.
    uint16_t anchor;
    uint16_t runtime; // A RUNTIME_*.
};

// The frames that a thread's runtimes were running. Each runtime's come leaf first. Sent just
// before the trace, with only the frames in use.
struct interpreted_trace {
    uint32_t type;
    uint32_t tid;
    uint64_t time; // That of the trace.
    uint32_t programs_done;
    uint32_t frame_count;
    struct interpreted_frame frames[MAX_FRAMES];
};

#define MAX_DESCRIPTION_WORDS 4000

// What names a function: numbers, a word each, and texts, as they were in the process. A text is a
// struct text_head and the aligned words that have it. Sent with only the words in use.
struct description_record {
    uint32_t type;
    uint32_t word_count;
    uint64_t time; // That of the trace.
    uint64_t id;   // A hash of the words.
    uint64_t words[MAX_DESCRIPTION_WORDS];
};

struct text_head {
    uint32_t size;
    uint32_t skew; // The bytes of its first word that come before it.
};

enum request_kind {
    REQUEST_MAPPING, // Say what is mapped at the address.
    REQUEST_PAGE,    // Load the table page that covers it.
    REQUEST_GAP,     // It has no unwind data: look at its code.
    REQUEST_RUNTIME, // Load the data of the mapping's runtime.
    REQUEST_SITE,    // Give the rules for a site.
    REQUEST_ZERO,    // Its frame returns to 0: say whether that is a bottom, as the rule of a site.
};

struct request {
    uint32_t type;
    uint32_t kind;
    uint64_t time; // That of the trace.
    uint32_t pid;
    uint32_t mapping; // Unless that is what is asked for.
    uint64_t address; // In the process.
    uint64_t code;    // For a site: the rest of its key.
    uint64_t is_exact;
};

#define NO_ROW UINT64_MAX

// With config.explain: the rule chosen for the newest frame.
struct rule_record {
    uint32_t type;
    uint32_t rule;
    uint64_t row_address; // In the ELF file; NO_ROW at a site.
    struct trace_frame frame;
};

// With config.explain: a word or a text that the walk asked for.
struct read_record {
    uint32_t type;
    uint8_t succeeded;
    uint8_t is_for_runtime : 1; // The native walk is over.
    uint8_t is_text : 1;
    uint16_t size;
    uint64_t address;
    uint64_t value; // Of a word.
};

// With config.explain: the caller's registers after a rule was applied.
struct step_record {
    uint32_t type;
    uint32_t unused;
    uint64_t cfa;
    struct registers registers;
};

// In production: where a walk starts that the host is to replay.
struct start_record {
    uint32_t type;
    uint32_t unused;
    uint64_t time; // That of the trace.
    struct start_state start;
};

#define COPIED_PAGE_SIZE 4096
#define LARGEST_STACK (UINT64_C(8) << 20) // By default.
#define RED_ZONE 128                      // What an x86-64 leaf may use below its stack pointer.

// And a page of its memory. It may be sent more than once.
struct page_record {
    uint32_t type;
    uint32_t tid;
    uint64_t time; // That of the trace.
    uint64_t address;
    uint8_t bytes[COPIED_PAGE_SIZE];
};
