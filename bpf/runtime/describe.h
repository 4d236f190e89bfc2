// Descriptions: what names a function, copied while the thread is running it.
//
// By the time that the host looks, the code may be freed and the process gone. So an interpreter
// copies each frame's names into a description, and the frame carries a hash of that. One that has
// been sent of late is not sent again.

#pragma once

#include "interpreted.h"

#define MAX_NAME_SIZE 4096 // In bytes.

INLINE uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

INLINE struct memo *memo_for(uint64_t key)
{
    return array_element(&memos, (uint32_t)(key >> (64 - MEMO_BITS)));
}

// Whether a value was remembered for the key in this epoch. If so, it is in walk->word.
INLINE bool recall(struct walk *walk, uint64_t key)
{
    key = mix(key, walk->interpreting.epoch);
    const volatile struct memo *memo = memo_for(key);
    REQUIRE(memo, false);
    walk->word = memo->value;
    return (memo->key_and_value ^ walk->word) == key;
}

INLINE void remember(const struct walk *walk, uint64_t key, uint64_t value)
{
    key = mix(key, walk->interpreting.epoch);
    struct memo *memo = memo_for(key);
    if (memo)
        *memo = (struct memo){key ^ value, value};
}

INLINE void begin_description(struct walk *walk)
{
    walk->interpreting.hash = mix(1, walk->runtime);
    walk->interpreting.word_count = 0;
}

INLINE enum end describe_number(struct walk *walk, uint64_t number)
{
    struct description_record *record = array_element(&description, 0);
    REQUIRE(record, END_CORRUPT_TABLE);
    uint64_t index = walk->interpreting.word_count;
    OPAQUE(index);
    if (index >= MAX_DESCRIPTION_WORDS)
        return END_RUNTIME_CORRUPT;
    record->words[index] = number;
    walk->interpreting.word_count++;
    walk->interpreting.hash = mix(walk->interpreting.hash, number);
    return END_NONE;
}

// How many bytes of a word come before its first 0.
INLINE uint64_t bytes_before_nul(uint64_t word)
{
    const uint64_t ones = 0x0101010101010101;
    const uint64_t zeros = (word - ones) & ~word & ones << 7;
    return (((zeros & -zeros) - 1) >> 7 & ones) * ones >> 56;
}

// Bytes outside the text become zeros, so that its neighbours are neither sent nor hashed.
INLINE enum end describe_next_word(struct walk *walk)
{
    struct interpreting *text = &walk->interpreting;
    const uint64_t address = text->text_next;
    if (address >= text->text_end)
        return END_COMPLETE;
    if (!read_unexplained(walk, address))
        return END_RUNTIME_UNREADABLE;
    uint64_t mask = UINT64_MAX << (address < text->text_start ? text->text_start % 8 * 8 : 0);
    const uint64_t length = text->is_terminated ? bytes_before_nul(walk->word | ~mask) : 8;
    if (length < 8)
        text->text_end = address + length;
    if (text->text_end - address < 8)
        mask &= ~(UINT64_MAX << text->text_end % 8 * 8);
    text->text_next += 8;
    return describe_number(walk, walk->word & mask);
}

DEFINE_LOOP(describe_words, describe_next_word, MAX_DESCRIPTION_WORDS + 1)

#define UP_TO_NUL UINT64_MAX

// Adds the text at an address, which has a size or is UP_TO_NUL.
FUNCTION enum end describe_text(struct walk *walk, uint64_t address, uint64_t size)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    struct interpreting *text = &walk->interpreting;
    if (size == 0)
        return describe_number(walk, 0);
    text->is_terminated = size == UP_TO_NUL;
    text->text_start = address;
    text->text_next = address - address % 8;
    text->text_end = address + (text->is_terminated ? sizeof(struct description_record) : size);
    const uint64_t head = text->word_count;
    TRY(describe_number(walk, 0));
    const enum end end = describe_words(walk);
    size = text->text_end - address;
    explain_text(walk, address, (uint16_t)(size + text->is_terminated), end == END_NONE);
    TRY(end);

    struct description_record *record = array_element(&description, 0);
    uint64_t index = head;
    OPAQUE(index);
    if (!record || index >= MAX_DESCRIPTION_WORDS)
        return END_CORRUPT_TABLE;
    record->words[index] = size | address % 8 << 32;
    text->hash = mix(text->hash, record->words[index]);
    // A NUL at the start of a word has added a word that the text is not in.
    text->word_count = head + 1 + (address % 8 + size + 7) / 8;
    return END_NONE;
}

// The same for a name or a path, which is corrupt if it is too long.
INLINE enum end describe_name(struct walk *walk, uint64_t address, uint64_t size)
{
    return size <= MAX_NAME_SIZE ? describe_text(walk, address, size) : END_RUNTIME_CORRUPT;
}

// Puts the description's id into walk->word, and sends it if the host may lack it.
FUNCTION enum end finish_description(struct walk *walk)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    struct description_record *record = array_element(&description, 0);
    uint64_t count = walk->interpreting.word_count;
    OPAQUE(count);
    if (!record || count > MAX_DESCRIPTION_WORDS)
        return END_CORRUPT_TABLE;
    const uint64_t id = walk->interpreting.hash | 1;
    if (!recall(walk, id)) {
        const uint32_t lost_before = walk->counts[COUNTER_LOST_RECORDS];
        record->type = RECORD_DESCRIPTION;
        record->word_count = (uint32_t)count;
        record->time = walk->trace.time;
        record->id = id;
        send(walk, record, offsetof(struct description_record, words) + count * sizeof(uint64_t));
        if (walk->counts[COUNTER_LOST_RECORDS] == lost_before)
            remember(walk, id, 0);
    }
    walk->word = id;
    return END_NONE;
}
