// From an address to its rule: the mapping, then the table page, then the row.

#pragma once

#include "memory.h"

#include TARGET_HEADER

// The mapping at an address; NULL if it is not loaded.
INLINE const struct mapping *look_up_mapping(struct walk *walk, uint64_t address)
{
    const struct mapping_key key = {
        .prefix_length = MAPPING_KEY_BITS,
        .pid = __builtin_bswap32(walk->trace.pid),
        .address = __builtin_bswap64(address),
    };
    walk->counts[COUNTER_MAPPING_LOOKUPS]++;
    return bpf_map_lookup_elem(&mappings, &key);
}

// Makes a program due, for walk->mapping.
INLINE void meet(struct walk *walk, uint64_t program)
{
    walk->programs_due |= 1U << program;
    // Field by field: clang would build the whole on the stack, which has no room for it.
    walk->met[program].mapping = walk->mapping;
    walk->met[program].pinned = (struct pinned){0};
}

// Sets walk->mapping.
INLINE enum end find_mapping(struct walk *walk, uint64_t address)
{
    if (walk->mapping.first <= address && address <= walk->mapping.last)
        return END_NONE;

    const struct mapping *mapping = look_up_mapping(walk, address);
    if (!mapping)
        return request(walk, REQUEST_MAPPING, address);
    walk->mapping = *mapping;
    walk->trace.flags |= mapping->may_lapse * TRACE_MAY_LAPSE;

    uint64_t program = mapping->program;
    if (program == PROGRAM_NONE)
        return END_NONE;
    OPAQUE(program); // Linux 6.1 cannot follow the one comparison that clang makes of these two.
    if (program < PROGRAM_COUNT && !(walk->programs_due & 1U << program))
        meet(walk, program);
    return END_NONE;
}

// For a frame in walk->mapping, which has pinning code.
FUNCTION int note_pinned(struct walk *walk, uint64_t address)
{
    REQUIRE(walk, 0);
    const struct mapping *mapping = &walk->mapping;
    uint64_t program = mapping->program;
    OPAQUE(program);
    if (program >= PROGRAM_COUNT)
        return 0;
    struct pinned *pinned = &walk->met[program].pinned;
    if (pinned->is_noted ||
        address - mapping->first - mapping->pinning_offset >= mapping->pinning_size)
        return 0;
    pinned->is_noted = true;
    for (uint32_t i = 0; i < PINNED_REGISTERS; i++)
        pinned->values[i] = load_register(walk, FIRST_PINNED + i) == END_NONE ? walk->word : 0;
    return 0;
}

// The data of the runtime in walk->mapping. If it is NULL, the host has been asked for it, and the
// walk should end in runtime_pending.
INLINE const struct runtime_data *find_runtime(struct walk *walk)
{
    const uint32_t id = walk->mapping.id; // Linux 6.1 takes no key from a function's argument.
    const struct runtime_data *data = bpf_map_lookup_elem(&runtimes, &id);
    if (!data)
        request(walk, REQUEST_RUNTIME, walk->mapping.first);
    return data;
}

// The site of the frame in hand. If it is NULL, the host has been asked for it, and the walk should
// end in rule_pending.
INLINE const struct site *find_site(struct walk *walk, uint64_t address)
{
    if (!read_process(walk, &walk->word, sizeof walk->word, walk->registers.value[PC]))
        walk->word = 0;
    const struct site_key key = {walk->trace.pid, walk->exact, false, address, walk->word};
    const struct site *site = bpf_map_lookup_elem(&sites, &key);
    if (!site)
        request(walk, REQUEST_SITE, address);
    walk->row_address = NO_ROW;
    return site;
}

// The place of a table page among the rows; NULL if it is not loaded.
INLINE const struct page *find_page(struct walk *walk, uint64_t elf_address)
{
    const struct page_key key = {elf_address >> PAGE_BITS, walk->mapping.table};
    struct recent_page *recent = &walk->recent_pages[(key.number + key.table) % RECENT_PAGES];
    if (key.number == recent->key.number && key.table == recent->key.table)
        return &recent->page;

    walk->counts[COUNTER_PAGE_LOOKUPS]++;
    const struct page *page = bpf_map_lookup_elem(&pages, &key);
    if (!page)
        return NULL;
    *recent = (struct recent_page){key, *page};
    return &recent->page;
}

INLINE const uint32_t *row_at(uint32_t index)
{
    const struct row_block *block = array_element(&rows, index / ROWS_PER_BLOCK);
    REQUIRE(block, NULL);
    return &block->rows[index % ROWS_PER_BLOCK];
}

// Sets walk->rule, row_address and row_ends for an address in walk->mapping.
INLINE enum end find_row(struct walk *walk, uint64_t address)
{
    const uint64_t elf_address = address - walk->mapping.bias;
    const struct page *page = find_page(walk, elf_address);
    if (!page)
        return request(walk, REQUEST_PAGE, address);

    // The last row that starts at or before the offset. Halving the count whichever way the
    // comparison goes leaves no branch to mispredict, and one path for the verifier.
    const uint32_t offset = (uint32_t)(elf_address % PAGE_SPAN);
    const uint64_t past = (uint64_t)(offset + 1) << RULE_BITS;
    uint32_t index = page->first_row;
    uint32_t count = page->row_count;
    for (uint32_t i = 0; i < PAGE_BITS && count > 1; i++) {
        const uint32_t half = count / 2;
        const uint32_t *middle = row_at(index + half);
        REQUIRE(middle, END_CORRUPT_TABLE);
        uint64_t is_before = (uint64_t)((int64_t)(*middle - past) >> 63);
        OPAQUE(is_before);
        index += half & (uint32_t)is_before;
        count -= half;
    }

    const uint32_t *row = row_at(index);
    REQUIRE(row, END_CORRUPT_TABLE);
    const bool is_last = index + 1 == page->first_row + page->row_count;
    const uint32_t *next = is_last ? NULL : row_at(index + 1);
    walk->rule = row_rule(*row);
    walk->row_address = elf_address - offset + row_offset(*row);
    walk->row_ends = offset + 1 == (next ? row_offset(*next) : PAGE_SPAN);
    if (walk->rule == 0)
        return request(walk, REQUEST_GAP, address);
    return END_NONE;
}

// The byte before a return address is part of the call, unless there was no call: a handler returns
// to the first byte of its trampoline, whatever function lies before that.
FUNCTION enum end prefer_row_returned_to(struct walk *walk, uint64_t return_address)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    const uint32_t rule_before = walk->rule;
    const uint64_t row_before = walk->row_address;
    const enum end end = find_row(walk, return_address);
    const struct rule *rule = array_element(&rules, walk->rule);
    if (rule && !(rule->flags & RULE_RETURNED_TO)) {
        walk->rule = rule_before;
        walk->row_address = row_before;
    }
    return end;
}

// NULL unless the rule for the frame in hand is worth remembering.
INLINE struct remembered_rule *slot_for(const struct walk *walk, uint64_t address)
{
    if (!config.is_profile || walk->exact || address == walk->mapping.last)
        return NULL;
    struct remembered_rules *all = array_element(&remembered, 0);
    REQUIRE(all, NULL);
    return &all->slots[address * 0x9e3779b97f4a7c15 >> (64 - REMEMBERED_BITS)];
}

// Sets walk->rule for the frame in hand, whose address is in walk->mapping.
INLINE enum end find_rule(struct walk *walk, uint64_t address)
{
    if (!walk->mapping.table) {
        walk->rule = walk->mapping.rule;
        walk->row_address = 0;
        return END_NONE;
    }
    const uint64_t elf_address = address - walk->mapping.bias;
    struct remembered_rule *slot = slot_for(walk, address);
    if (slot && slot->elf_address == elf_address && slot->table == walk->mapping.table &&
        slot->revision == walk->trace.revision) {
        walk->rule = slot->rule;
        return END_NONE;
    }
    TRY(find_row(walk, address));
    if (!walk->exact && walk->row_ends && address != walk->mapping.last)
        TRY(prefer_row_returned_to(walk, address + 1));
    if (slot)
        *slot = (struct remembered_rule){elf_address, walk->mapping.table, walk->trace.revision,
                                         walk->rule};
    return END_NONE;
}
