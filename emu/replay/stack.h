// A thread's stack, as raw frames: plain values, which symbols/frames.h names and spells.

#pragma once

#include "bpf/outcomes.h"
#include "runtime/runtime.h"

enum frame_kind {
    FRAME_NATIVE,      // Machine code, known by its module and address.
    FRAME_COMPILED,    // Machine code of a runtime whose own frames the replay shows.
    FRAME_INTERPRETED, // Code that an interpreter runs.
    FRAME_TEXT,        // A runtime's frame, of which an adapter has given only the text.
};

// A frame is good for as long as the address space that `file` and `runtime` belong to.
struct frame {
    uint64_t address;        // In the process: the program counter, less 1 unless it is exact.
    uint64_t elf_address;    // In `file`; the same as `address` if that is NULL.
    struct space_file *file; // NULL for code in no module.
    bool is_exact;
    bool is_trampoline;
    bool is_as_loop;      // See FRAME_AS_LOOP.
    bool follows_no_call; // Its return address is the first byte of the function that it is in.
    uint8_t correction;   // That of the fault which an audit has found at its address, or 0.
    enum frame_kind kind;
    struct runtime *runtime; // That of its code, if it has one.
    // An interpreted frame has the words of its struct interpreted_frame: `code` in `address`,
    // `position` in `elf_address`, and this one.
    uint32_t check;
    // A compiled frame that its runtime has expanded has those words here. Otherwise `code` is 0.
    uint32_t position;
    uint64_t code;
    const char *text; // Of a FRAME_TEXT: printable, and its adapter's.
};

// How an adapter's walk ends if it is not complete. It is past all of our own unwinder's ends, so
// a stack that may be an adapter's is spelled with stack_end_name.
#define END_OF_ADAPTER END_COUNT

struct stack {
    uint32_t lwp;
    enum end end;
    struct VECTOR_OF(struct frame) frames; // Leaf first.
    uint64_t fault; // With read_failed or mapping_pending: the address at fault.

    const char *end_word; // With END_OF_ADAPTER: printable, and the adapter's.
    // By the conventions that an adapter has declared. See stack_covers.
    bool may_lack_bottom;
    bool is_at_limit;
};

// "complete", or the name of the error.
const char *stack_end_name(const struct stack *stack);

// Whether a stack whose frames are all right says all that is due of a complete one with `depth`
// frames. It must have them all and be complete, unless its adapter's conventions say otherwise.
bool stack_covers(const struct stack *stack, size_t depth);

void stack_cleanup(struct stack *stack);

// Makes it the stack of a thread that is one of the kernel's workers: complete, with no frames.
void stack_of_worker(const struct thread *thread, struct stack *out);

// Replaces the content of `to`.
void stack_copy(struct stack *to, const struct stack *from);

// Removes the frames that are not machine code, and undoes the expansion of those that are.
void stack_keep_native(struct stack *stack);

// Both of those.
void stack_copy_native(struct stack *to, const struct stack *from);

// Whether two stacks have the same frames and the same end.
bool stack_equals(const struct stack *a, const struct stack *b);

// How many frames, from the leaf, have the same addresses in both.
size_t stack_common_frames(const struct stack *a, const struct stack *b);

// The last of a stack's first `count` frames whose row is overruled, or NULL. An unwinder that
// trusts the unwind data may part from the stack after that one.
const struct frame *stack_last_corrected(const struct stack *stack, size_t count);

struct stacks VECTOR_OF(struct stack);

void stacks_cleanup(struct stacks *stacks);

// The frame at an address of the process, as the space has it mapped now.
struct frame frame_at(struct space *space, uint64_t address, bool is_exact);

// The line that ends an incomplete stack is ABORT_PREFIX, the error's name, and ABORT_SUFFIX.
#define ABORT_PREFIX "<unwinding aborted due to error "
#define ABORT_SUFFIX ">"
