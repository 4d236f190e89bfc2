// The trie against a search through every prefix, bit by bit.

#include "tests/support/test.h"

#include "engine/trie.h"

#define PREFIX_COUNT 200

// Few bits vary, so that many prefixes extend others.
static struct prefix random_prefix(uint64_t *seed)
{
    const uint64_t varying = UINT64_C(0x8000000100000001);
    return (struct prefix){{next_random(seed) & varying, next_random(seed) & varying},
                           next_random(seed) % 2 ? next_random(seed) % (PREFIX_BITS + 1)
                                                 : next_random(seed) % 3 * 64};
}

static bool begins_with(const struct prefix *key, const struct prefix *prefix)
{
    for (uint32_t i = 0; i < prefix->length; i++) {
        if ((key->bits[i / 64] ^ prefix->bits[i / 64]) << i % 64 >> 63)
            return false;
    }
    return key->length >= prefix->length;
}

static struct entry {
    struct prefix prefix;
    void *value; // NULL if the entry is free.
} entries[PREFIX_COUNT];

static struct entry *longest_for(const struct prefix *key)
{
    struct entry *best = NULL;
    for (struct entry *entry = entries; entry < entries + PREFIX_COUNT; entry++) {
        if (entry->value && begins_with(key, &entry->prefix) &&
            (!best || entry->prefix.length > best->prefix.length))
            best = entry;
    }
    return best;
}

static void random_changes_keep_every_match_right(void **state)
{
    (void)state;
    OWNED(trie) struct trie trie = {.value_size = 8};
    uint64_t seed = 1;
    size_t count = 0;
    for (int i = 0; i < 5000; i++) {
        const struct prefix key = random_prefix(&seed);
        const struct entry *best = longest_for(&key);
        void *exact = best && best->prefix.length == key.length ? best->value : NULL;
        assert_ptr_equal(trie_match(&trie, &key), best ? best->value : NULL);
        assert_ptr_equal(trie_find(&trie, &key), exact);

        struct entry *entry = &entries[next_random(&seed) % PREFIX_COUNT];
        if (exact) {
            assert_ptr_equal(trie_insert(&trie, &key), exact);
        } else if (entry->value) {
            assert_false(trie_remove(&trie, &key));
            assert_true(trie_remove(&trie, &entry->prefix));
            entry->value = NULL;
            count--;
        } else {
            *entry = (struct entry){key, trie_insert(&trie, &key)};
            count++;
        }
        assert_int_equal(trie.count, count);
    }
    for (struct entry *entry = entries; entry < entries + PREFIX_COUNT; entry++)
        assert_true(!entry->value || trie_remove(&trie, &entry->prefix));
    assert_null(trie.root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_changes_keep_every_match_right)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
