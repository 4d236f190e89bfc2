#include "suite/scrub.h"

// The kernel allows three quarters of the stack limit, and never more than 6 MiB.
#define MAX_STRINGS_SIZE (UINT64_C(8) << 20)

#define RANDOM_SIZE 16
#define WORD sizeof(uint64_t)

// Not zero: a return address that an argument has overrun must stay a bad one.
#define FILLER 'x'

static uint64_t word_at(const uint8_t *bytes)
{
    struct reader reader = reader_of(bytes, WORD, 0);
    return read_u64(&reader);
}

// From the bytes that AT_RANDOM points to, all the rest of the stack is strings.
struct error *scrubber_init(struct scrubber *scrubber, struct snapshot *snapshot)
{
    const uint64_t start = snapshot_auxv(snapshot, AT_RANDOM);
    if (!start)
        return error_new("%s: it has no auxiliary vector, so its environment cannot be found and "
                         "scrubbed",
                         snapshot->name);
    const struct region *stack = snapshot_region_at(snapshot, start);
    *scrubber = (struct scrubber){snapshot, {start, stack ? stack->range.end : start}, {0}};

    const uint64_t size = smaller(scrubber->original.end - start, MAX_STRINGS_SIZE);
    OWNED(heap) uint8_t *strings = allocate(1, size + 1);
    for (uint64_t done = 0, part; done < size; done += part) {
        part = smaller(size - done, MEMORY_PAGE - (start + done) % MEMORY_PAGE);
        snapshot_read_captured(snapshot, start + done, strings + done, part);
    }
    // Not only their starts: string functions leave pieces from the middle in vector registers,
    // which signals and lazy binding then save on the stack.
    for (uint64_t at = RANDOM_SIZE; at + WORD <= size; at++) {
        if (!memchr(strings + at, 0, WORD))
            vector_push(&scrubber->fragments, word_at(strings + at));
    }
    vector_sort_by_key(&scrubber->fragments);
    return NULL;
}

static bool is_fragment(const struct scrubber *scrubber, const uint8_t *bytes)
{
    const size_t rank =
        memchr(bytes, 0, WORD) ? 0 : vector_rank(&scrubber->fragments, word_at(bytes));
    return rank > 0 && scrubber->fragments.items[rank - 1] == word_at(bytes);
}

// A signature leaves the top byte of an address 0, which tells it from 8 bytes of text.
static bool is_address(const struct snapshot *snapshot, uint64_t word)
{
    const uint64_t signature = snapshot_pac_mask(snapshot, &snapshot->threads.items[0]);
    return word >> 56 == 0 && snapshot_region_at(snapshot, word & ~signature);
}

// A copy may run over either edge of the page, so the search starts and ends a word beyond.
static void scrub_copies(const struct scrubber *scrubber, uint64_t address, uint8_t *page)
{
    uint8_t around[WORD + MEMORY_PAGE + WORD];
    snapshot_read_captured(scrubber->snapshot, address - WORD, around, WORD);
    memcpy(around + WORD, page, MEMORY_PAGE);
    snapshot_read_captured(scrubber->snapshot, address + MEMORY_PAGE, around + WORD + MEMORY_PAGE,
                           WORD);

    for (size_t at = 0, copy_end = 0; at < WORD + MEMORY_PAGE; at++) {
        if (is_fragment(scrubber, around + at))
            copy_end = at + WORD;
        if (at >= WORD && at < copy_end &&
            !is_address(scrubber->snapshot, word_at(around + align_down(at, WORD))))
            page[at - WORD] = FILLER;
    }
}

void scrub_page(void *context, uint64_t address, uint8_t page[MEMORY_PAGE])
{
    const struct scrubber *scrubber = context;
    const struct region *region = snapshot_region_at(scrubber->snapshot, address);
    if (region && region->access & PF_W)
        scrub_copies(scrubber, address, page);
    const uint64_t start = larger(address, scrubber->original.start);
    const uint64_t end = smaller(address + MEMORY_PAGE, scrubber->original.end);
    if (start < end)
        memset(page + (start - address), 0, end - start);
}

void scrubber_cleanup(struct scrubber *scrubber)
{
    free(scrubber->fragments.items);
}
