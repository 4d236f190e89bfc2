#include "suite/scrub.h"

// The kernel allows three quarters of the stack limit, and never more than 6 MiB.
#define MAX_STRINGS_SIZE (UINT64_C(8) << 20)

struct secret {
    size_t offset; // In `strings`.
    size_t length;
    size_t next; // 1 + index of another with the same first bytes, or 0.
};

static void add_secret(struct scrubber *scrubber, const char *text)
{
    if (strlen(text) < SCRUB_SHORTEST_COPY)
        return;
    size_t *first = hash_map_insert(&scrubber->by_start, text, SCRUB_SHORTEST_COPY);
    const size_t offset = (size_t)(text - (const char *)scrubber->strings.items);
    vector_push(&scrubber->secrets, (struct secret){offset, strlen(text), *first});
    *first = scrubber->secrets.count;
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
    *scrubber = (struct scrubber){
        snapshot, {start, stack ? stack->range.end : start}, .by_start.value_size = sizeof(size_t)};

    const uint64_t size = smaller(scrubber->original.end - start, MAX_STRINGS_SIZE);
    buffer_append(&scrubber->strings, NULL, size + 1);
    for (uint64_t done = 0, part; done < size; done += part) {
        part = smaller(size - done, MEMORY_PAGE - (start + done) % MEMORY_PAGE);
        snapshot_read_captured(snapshot, start + done, scrubber->strings.items + done, part);
    }
    const uint64_t random_size = 16;
    for (uint64_t at = random_size; at < size;) {
        const char *text = (const char *)scrubber->strings.items + at;
        add_secret(scrubber, text);
        if (strchr(text, '='))
            add_secret(scrubber, strchr(text, '=') + 1);
        at += strlen(text) + 1;
    }
    return NULL;
}

// A copy may run over either edge of the page, so the search covers its neighbours too.
static void scrub_copies(const struct scrubber *scrubber, uint64_t address, uint8_t *page)
{
    uint8_t around[3 * MEMORY_PAGE];
    for (size_t i = 0; i < 3; i++)
        snapshot_read_captured(scrubber->snapshot, address + (i - 1) * MEMORY_PAGE,
                               around + i * MEMORY_PAGE, MEMORY_PAGE);

    for (size_t at = 0; at < 2 * MEMORY_PAGE; at++) {
        if (memchr(around + at, 0, SCRUB_SHORTEST_COPY))
            continue;
        const size_t *first = hash_map_find(&scrubber->by_start, around + at, SCRUB_SHORTEST_COPY);
        for (size_t next = first ? *first : 0; next;
             next = scrubber->secrets.items[next - 1].next) {
            // A buffer may hold only the start of a string, so what matches goes, however little.
            const struct secret *secret = &scrubber->secrets.items[next - 1];
            const uint8_t *text = scrubber->strings.items + secret->offset;
            for (size_t i = 0;
                 i < secret->length && at + i < 2 * MEMORY_PAGE && around[at + i] == text[i]; i++) {
                if (at + i >= MEMORY_PAGE)
                    page[at + i - MEMORY_PAGE] = 0;
            }
        }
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
    hash_map_cleanup(&scrubber->by_start);
    free(scrubber->strings.items);
    free(scrubber->secrets.items);
}
