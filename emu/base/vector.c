#include "base/vector.h"

#include <endian.h>

void *vector_grow(void *items, size_t item_size, size_t needed, size_t *capacity)
{
    const size_t doubled = *capacity ? *capacity * 2 : 8;
    *capacity = needed > doubled ? needed : doubled;
    return reallocate(items, *capacity, item_size);
}

static uint64_t key_at(const void *items, size_t index, size_t item_size)
{
    uint64_t key;
    memcpy(&key, (const uint8_t *)items + index * item_size, sizeof key);
    return key;
}

#define DIGIT_BITS 9
#define DIGITS (1U << DIGIT_BITS)

static void sort_by_digit(uint8_t *to, const uint8_t *from, size_t count, size_t item_size,
                          uint32_t shift)
{
    size_t next[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        next[(key_at(from, i, item_size) >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        next[digit] += next[digit - 1];
    for (size_t i = 0; i < count; i++) {
        const size_t place = next[(key_at(from, i, item_size) >> shift) % DIGITS]++;
        // Every item has a key, so its size is a number of words, and these copies are inlined.
        for (size_t at = 0; at < item_size; at += sizeof(uint64_t))
            memcpy(to + place * item_size + at, from + i * item_size + at, sizeof(uint64_t));
    }
}

// A radix sort: qsort takes several times as long over the symbols of a large program.
void sort_by_key(void *items, size_t count, size_t item_size)
{
    uint64_t varying_bits = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        const uint64_t previous = key_at(items, i - 1, item_size);
        const uint64_t key = key_at(items, i, item_size);
        varying_bits |= previous ^ key;
        sorted &= previous <= key;
    }
    if (sorted)
        return;

    OWNED(heap) uint8_t *scratch = reallocate(NULL, count, item_size);
    uint8_t *from = items;
    uint8_t *to = scratch;
    for (uint32_t shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying_bits >> shift) % DIGITS == 0)
            continue;
        sort_by_digit(to, from, count, item_size, shift);
        uint8_t *spare = from;
        from = to;
        to = spare;
    }
    if (from != items)
        memcpy(items, from, count * item_size);
}

size_t rank_by_key(const void *items, size_t count, size_t item_size, uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        const size_t middle = low + (count - low) / 2;
        if (key_at(items, middle, item_size) <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

bool numbers_contain(const struct numbers *numbers, uint64_t number)
{
    vector_each(item, numbers) {
        if (*item == number)
            return true;
    }
    return false;
}

void strings_cleanup(struct strings *strings)
{
    vector_each(string, strings)
        free(*string);
    free(strings->items);
    *strings = (struct strings){0};
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    vector_reserve(buffer, size);
    if (bytes)
        memcpy(buffer->items + buffer->count, bytes, size);
    else
        memset(buffer->items + buffer->count, 0, size);
    buffer->count += size;
}

void buffer_append_u64(struct buffer *buffer, uint64_t value)
{
    const uint64_t little_endian = htole64(value);
    buffer_append(buffer, &little_endian, sizeof little_endian);
}

void buffer_print(struct buffer *buffer, const char *pattern, ...)
{
    OWNED(heap) char *text = FORMATTED(pattern);
    buffer_append(buffer, text, strlen(text) + 1);
    buffer->count--;
}

bool strings_contain(const struct strings *strings, const char *text)
{
    vector_each(each, strings) {
        if (strcmp(*each, text) == 0)
            return true;
    }
    return false;
}

void strings_add_once(struct strings *strings, char *text)
{
    if (text && !strings_contain(strings, text))
        vector_push(strings, text);
    else
        free(text);
}
