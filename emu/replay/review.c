#include "replay/review.h"

#include "table/audit.h"
#include "table/corrections.h"

#define SLOT_BITS 10

// A frame that lies in no fault.
struct sound_frame {
    uint64_t address;
    uint32_t mapping;
    uint32_t is_exact;
};

struct review {
    struct tables *tables;
    uint64_t revision;                        // That of the tables when `sound` was last emptied.
    struct sound_frame sound[1 << SLOT_BITS]; // Direct-mapped: nearly every frame is found here.
};

// The fault that a frame lies in.
struct finding {
    uint8_t correction;  // 0 if there is none.
    bool is_returned_to; // It is at the return address itself.
    uint64_t revision;   // The first that has the correction.
};

struct review *review_new(struct tables *tables)
{
    struct review *review = NEW(struct review);
    review->tables = tables;
    return review;
}

void review_free(struct review *review)
{
    free(review);
}

// A mapping's id is used again only in a later revision.
static void forget_sound_frames(struct review *review)
{
    if (review->revision != tables_revision(review->tables)) {
        memset(review->sound, 0, sizeof review->sound);
        review->revision = tables_revision(review->tables);
    }
}

static struct error *audit_at(struct review *review, struct loaded_table *table,
                              const struct described_function *function, uint64_t address,
                              uint8_t needed_flags, struct finding *out)
{
    const struct cfi_faults *faults = NULL;
    uint64_t revision = 0;
    TRY(tables_audit(review->tables, table, function, &faults, &revision));
    const struct cfi_fault *fault = faults_find(faults, address);
    if (fault && (fault->proven.flags & needed_flags) == needed_flags)
        *out =
            (struct finding){correction_of_fault(fault), needed_flags & RULE_RETURNED_TO, revision};
    return NULL;
}

// As in the unwinder, a rule that is marked as returned to holds for the byte before it too.
static struct error *audit_frame(struct review *review, struct loaded_table *table,
                                 const struct frame *frame, struct finding *out)
{
    const struct table *source = loaded_table_source(table);
    const uint64_t address = frame->elf_address;
    struct described_function function;
    struct range gap;
    const bool is_listed = table_find(source, address, &function, &gap);
    if (is_listed)
        TRY(audit_at(review, table, &function, address, 0, out));
    if (frame->is_exact || address + 1 != (is_listed ? function.range.end : gap.end) ||
        !table_find(source, address + 1, &function, &gap))
        return NULL;
    return audit_at(review, table, &function, address + 1, RULE_RETURNED_TO, out);
}

// Where the unwind data is trusted, an audit can only grant a licence. No walk has had one before
// the first revision, and only these ends show the lack of one.
static bool is_moot(const struct review *review, const struct loader *loader, enum end end)
{
    return loader_space(loader)->options.trusts_cfi && tables_revision(review->tables) == 0 &&
           end != END_REGISTER_UNKNOWN && end != END_STACK_LOOP;
}

struct error *review_walk(struct review *review, const struct loader *loader,
                          const struct trace *trace, struct stack *stack)
{
    if (is_moot(review, loader, stack->end))
        return NULL;
    forget_sound_frames(review);
    // The trace has only the low bits of its revision.
    const uint64_t began_in = review->revision - (uint32_t)(review->revision - trace->revision);
    for (size_t i = 0; i < stack->frames.count; i++) {
        const struct trace_frame *frame = &trace->frames[i];
        const struct sound_frame key = {frame->address, frame->mapping, frame->flags & FRAME_EXACT};
        struct sound_frame *slot =
            &review->sound[key.address * HASH_MULTIPLIER >> (64 - SLOT_BITS)];
        if (memcmp(slot, &key, sizeof key) == 0)
            continue;

        struct loaded_table *table = loader_mapping(loader, key.mapping)->table;
        struct finding finding = {0};
        if (table)
            TRY(audit_frame(review, table, &stack->frames.items[i], &finding));
        stack->frames.items[i].correction = finding.correction;
        stack->frames.items[i].follows_no_call = finding.is_returned_to;
        if (!finding.correction)
            *slot = key;
        if (finding.revision > began_in) {
            stack->frames.count = i + 1;
            stack->end = END_RULE_PENDING;
            stack->fault = key.address;
        }
    }
    return NULL;
}
