// Reading the process: its memory, and registers that were saved there.

#pragma once

#include "copy.h"

// Whether the host wants a read of [first, last] to fail.
FUNCTION int is_injected_fault(uint64_t first, uint64_t last)
{
    struct replay *input = array_element(&replay, 0);
    int overlaps = 0;
    for (uint32_t i = 0; input && i < MAX_FAULTS && i < input->fault_count; i++) {
        struct fault *fault = &input->faults[i];
        if (fault->first <= last && first <= fault->last) {
            fault->was_read = 1;
            overlaps = 1;
        }
    }
    return overlaps;
}

// Where the host has put the bytes; else 0, which cannot be read.
INLINE uint64_t staged_address(uint64_t address, uint32_t size)
{
    const uint64_t offset = address % STAGED_PAGE_SIZE;
    const uint64_t page_address = address - offset;
    const struct staged_page *page = bpf_map_lookup_elem((void *)&staged_pages, &page_address);
    if (page)
        return offset >= page->start && offset + size <= page->end ? page->copy + offset : 0;
    struct replay *input = array_element(&replay, 0);
    REQUIRE(input, 0);
    input->misses[input->miss_count++ % MAX_MISSES] = page_address;
    return 0;
}

// Every read of the process goes through here.
INLINE bool read_process(struct walk *walk, void *out, uint32_t size, uint64_t address)
{
    const uint64_t source = config.is_staged ? staged_address(address, size) : address;
    const bool failed = (config.replay && is_injected_fault(address, address + size - 1)) ||
                        bpf_probe_read_user(out, size, (const void *)source) != 0;
    walk->counts[COUNTER_FAILED_READS] += failed;
    if (is_copying(walk) && !failed) {
        copy_page(walk, address);
        copy_page(walk, address + size - 1);
    }
    return !failed;
}

// A sample's copy of the stack starts at the stack pointer, so a window that starts lower fails.
INLINE void fill_window(struct walk *walk, uint64_t window_address)
{
    uint64_t skipped = config.is_profile ? walk->first_sp - window_address : 0;
    OPAQUE(skipped);
    if (skipped >= WINDOW_SIZE)
        skipped = 0;
    walk->counts[COUNTER_WINDOW_READS]++;
    walk->window_address = window_address;
    const bool is_read = read_process(walk, (uint8_t *)walk->window + skipped,
                                      (uint32_t)(WINDOW_SIZE - skipped), window_address + skipped);
    walk->window_first = is_read ? window_address + skipped : UINT64_MAX;
}

// As read_word, for a word that the window does not hold.
FUNCTION int fetch_word(struct walk *walk, uint64_t address)
{
    REQUIRE(walk, false);

    const uint64_t window_address = address & ~(WINDOW_SIZE - 1);
    const bool aligned = address % sizeof(uint64_t) == 0;
    if (aligned && window_address != walk->window_address)
        fill_window(walk, window_address);

    bool succeeded = true;
    if (aligned && address >= walk->window_first) {
        walk->word = walk->window[address / sizeof(uint64_t) % WINDOW_WORDS];
    } else {
        walk->counts[COUNTER_SMALL_READS]++;
        succeeded = read_process(walk, &walk->word, sizeof walk->word, address);
        if (!succeeded)
            walk->trace.fault = address;
    }
    return succeeded;
}

// Reads 8 bytes into walk->word, and returns whether it could.
INLINE bool read_unexplained(struct walk *walk, uint64_t address)
{
    if ((address & ~(WINDOW_SIZE - sizeof(uint64_t))) != walk->window_address ||
        address < walk->window_first)
        return fetch_word(walk, address);
    walk->word = walk->window[address / sizeof(uint64_t) % WINDOW_WORDS];
    return true;
}

// The same for a word that the walk uses as it is.
INLINE bool read_word(struct walk *walk, uint64_t address)
{
    const bool succeeded = read_unexplained(walk, address);
    explain_read(walk, address, succeeded);
    return succeeded;
}

// Puts a register of the frame in hand into walk->word. A saved register is read only now, so a
// slot that no rule needs costs nothing and cannot stop the walk.
INLINE enum end load_register(struct walk *walk, uint64_t number)
{
    OPAQUE(number);
    if (number >= MAX_REGISTERS)
        return END_CORRUPT_TABLE;

    struct registers *registers = &walk->registers;
    const uint64_t mask = bit((uint32_t)number);
    if (!(registers->known & mask))
        return END_REGISTER_UNKNOWN;
    if (registers->spilled & mask) {
        if (!read_word(walk, registers->value[number]))
            return END_READ_FAILED;
        registers->value[number] = walk->word;
        registers->spilled &= ~mask;
    }
    walk->word = registers->value[number];
    return END_NONE;
}
