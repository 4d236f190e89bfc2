#include "code/references.h"

// Decoding from the middle of an x86 instruction falls into step within a few.
#define BYTES_TO_FALL_INTO_STEP 48

// How far an ADD may follow the ADRP whose page it completes.
#define MAX_ADRP_DISTANCE 64

struct reference {
    uint64_t target;
    int32_t distance; // From the target to the instruction.
    uint32_t kind;
};

struct references VECTOR_OF(struct reference);

static void add(struct code *code, uint64_t source, uint64_t target, enum reference_kind kind)
{
    const int64_t distance = (int64_t)(source - target);
    if (distance == (int32_t)distance && ranges_cover(&code->ranges, target, 1))
        vector_push(code->references, (struct reference){target, (int32_t)distance, kind});
}

static uint64_t operand_at(struct reader bytes, uint64_t position)
{
    bytes.position = position;
    return (uint64_t)read_signed(&bytes, 4);
}

static void scan_amd64(struct code *code, struct reader text)
{
    const bool is_fixed = code->module->file->header.e_type == ET_EXEC;
    for (uint64_t i = 0; i + 5 <= text.size; i++) {
        const uint8_t *at = text.bytes + i;
        const uint64_t here = text.origin + i;
        const bool has_7 = i + 7 <= text.size;
        if (at[0] == 0xe8 || at[0] == 0xe9)
            add(code, here, here + 5 + operand_at(text, i + 1),
                at[0] == 0xe8 ? REFERENCE_CALL : REFERENCE_JUMP);
        else if (at[0] == 0x0f && (at[1] & 0xf0) == 0x80)
            add(code, here, here + 6 + operand_at(text, i + 2), REFERENCE_JUMP);
        else if (has_7 && (at[0] & 0xfb) == 0x48 && at[1] == 0x8d && (at[2] & 0xc7) == 0x05) // lea
            add(code, here, here + 7 + operand_at(text, i + 3), REFERENCE_ADDRESS);
        else if (is_fixed && has_7 && (at[0] & 0xfe) == 0x48 && at[1] == 0xc7) // mov $address
            add(code, here, operand_at(text, i + 3), REFERENCE_ADDRESS);
        else if (is_fixed && (at[0] & 0xf8) == 0xb8)
            add(code, here, operand_at(text, i + 1), REFERENCE_ADDRESS);
    }
}

static void scan_arm64(struct code *code, struct reader text)
{
    struct {
        uint64_t source;
        uint64_t page;
    } pages[32] = {0};
    while (reader_left(&text) >= 4) {
        const uint64_t here = reader_where(&text);
        const uint32_t word = read_u32(&text);
        const uint32_t from = word >> 5 & 31;
        if ((word & 0x7c000000) == 0x14000000) {
            add(code, here, here + (uint64_t)((int64_t)((uint64_t)word << 38) >> 36),
                word >> 31 ? REFERENCE_CALL : REFERENCE_JUMP);
        } else if ((word & 0x9f000000) == 0x90000000) {
            const uint64_t count =
                (uint64_t)((int64_t)((uint64_t)word << 40) >> 45) << 2 | (word >> 29 & 3);
            pages[word & 31].source = here;
            pages[word & 31].page = align_down(here, 4096) + (count << 12);
        } else if ((word & 0xffc00000) == 0x91000000 &&
                   here - pages[from].source <= MAX_ADRP_DISTANCE) {
            add(code, here, pages[from].page + (word >> 10 & 0xfff), REFERENCE_ADDRESS);
        }
    }
}

static const struct references *references_of(struct code *code)
{
    static void (*const scanners[ARCH_COUNT])(struct code *, struct reader) = {
        [ARCH_AMD64] = scan_amd64, [ARCH_ARM64] = scan_arm64};
    if (code->references)
        return code->references;
    code->references = NEW(struct references);
    vector_each(range, &code->ranges) {
        struct reader text;
        if (!failed(
                elf_file_view(code->module->file, range->start, range->end - range->start, &text)))
            scanners[code->arch->id](code, text);
    }
    vector_sort_by_key(code->references);
    return code->references;
}

static bool is_instruction(struct code *code, uint64_t address)
{
    const uint64_t section_start =
        code->ranges.items[vector_rank(&code->ranges, address) - 1].start;
    uint64_t at = address - smaller(address - section_start, BYTES_TO_FALL_INTO_STEP);
    while (at < address) {
        const struct instruction *instruction = code_at(code, at);
        at += instruction ? instruction->size : 1;
    }
    return at == address;
}

static uint64_t source_of(const struct reference *reference)
{
    return reference->target + (uint64_t)(int64_t)reference->distance;
}

void references_to(struct code *code, uint64_t target, uint32_t kinds, size_t limit,
                   struct numbers *out)
{
    const struct references *all = references_of(code);
    for (size_t i = vector_rank(all, target);
         limit > 0 && i-- > 0 && all->items[i].target == target;) {
        if (all->items[i].kind & kinds && is_instruction(code, source_of(&all->items[i]))) {
            vector_push(out, source_of(&all->items[i]));
            limit--;
        }
    }
}

bool is_referred_to(struct code *code, uint64_t target, uint32_t kinds)
{
    OWNED(vector) struct numbers sources = {0};
    references_to(code, target, kinds, 1, &sources);
    return sources.count > 0;
}

uint64_t last_call_target(struct code *code, struct range range)
{
    const struct references *all = references_of(code);
    for (size_t i = vector_rank(all, range.end - 1);
         i-- > 0 && all->items[i].target > range.start;) {
        if (all->items[i].kind == REFERENCE_CALL && is_instruction(code, source_of(&all->items[i])))
            return all->items[i].target;
    }
    return range.start;
}

void references_free(struct references *references)
{
    if (references)
        free(references->items);
    free(references);
}
