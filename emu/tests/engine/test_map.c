#include "tests/support/test.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/file.h"
#include "engine/map.h"

struct key {
    uint32_t first; // An index, or a prefix length.
    uint8_t bytes[4];
};

static const struct map_spec kinds[] = {
    {"a hash behaves as the kernel's", BPF_MAP_TYPE_HASH, 0, 12, 6, 4},
    {"a growing hash behaves as the kernel's", BPF_MAP_TYPE_HASH, BPF_F_NO_PREALLOC, 12, 4, 8},
    {"an array behaves as the kernel's", BPF_MAP_TYPE_ARRAY, 0, 12, 4, 4},
    {"a trie behaves as the kernel's", BPF_MAP_TYPE_LPM_TRIE, BPF_F_NO_PREALLOC, 24, 6, 8},
};

// A descriptor, or a negative errno.
static int create_in_kernel(const struct map_spec *spec)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = spec->map_flags);
    const int map = bpf_map_create(spec->type, NULL, spec->key_size, spec->value_size,
                                   spec->max_entries, &options);
    if (map == -EPERM || map == -ENOSYS)
        skip_because("making a map needs CAP_BPF");
    return map;
}

static struct map *create(const struct map_spec *spec)
{
    struct map *map = NULL;
    assert_ok(map_new(spec, &map));
    return map;
}

// Before Linux 6.13 a trie ignored the flags, and when full refused even to replace a value.
static bool is_old_trie(const struct map_spec *spec)
{
    OWNED(descriptor) const int map = create_in_kernel(spec);
    const uint64_t zero = 0;
    return spec->type == BPF_MAP_TYPE_LPM_TRIE &&
           bpf_map_update_elem(map, &zero, &zero, BPF_EXIST) == 0;
}

static void random_calls_give_the_same_results(void **state)
{
    struct map_spec spec = *(const struct map_spec *)*state;
    const bool is_old = is_old_trie(&spec);
    spec.max_entries *= is_old ? 100 : 1;
    OWNED(descriptor) const int real = create_in_kernel(&spec);
    assert_true(real >= 0);
    OWNED(map) struct map *stub = create(&spec);

    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        const uint64_t bits = next_random(&seed);
        const struct key key = {bits % (is_old ? 17 : 18), {bits >> 8 & 0x91, bits >> 16 & 0x41}};
        const uint64_t flags = is_old ? BPF_ANY : bits >> 24 & 3;
        uint64_t value = next_random(&seed);
        if (bits >> 32 & 1)
            assert_int_equal(map_update(stub, &key, &value, flags),
                             bpf_map_update_elem(real, &key, &value, flags));
        else if (bits >> 33 & 1)
            assert_int_equal(map_delete(stub, &key), bpf_map_delete_elem(real, &key));

        const struct key sought = {(bits >> 40) % (is_old ? 17 : 18), {key.bytes[0], key.bytes[1]}};
        const void *found = map_lookup(stub, &sought);
        assert_int_equal(found ? 0 : -ENOENT, bpf_map_lookup_elem(real, &sought, &value));
        if (found)
            assert_memory_equal(found, &value, spec.value_size);
    }
}

static const struct map_spec refused[] = {
    {"no entries are refused", BPF_MAP_TYPE_HASH, 0, 0, 4, 4},
    {"an empty key is refused", BPF_MAP_TYPE_HASH, 0, 1, 0, 4},
    {"an array with a wide key is refused", BPF_MAP_TYPE_ARRAY, 0, 1, 8, 4},
    {"a growing array is refused", BPF_MAP_TYPE_ARRAY, BPF_F_NO_PREALLOC, 1, 4, 4},
    {"a mappable hash is refused", BPF_MAP_TYPE_HASH, BPF_F_MMAPABLE, 1, 4, 4},
    {"a preallocated trie is refused", BPF_MAP_TYPE_LPM_TRIE, 0, 1, 8, 4},
    {"a per-CPU value over 32 KiB is refused", BPF_MAP_TYPE_PERCPU_ARRAY, 0, 1, 4, 32776},
    {"a ring of three pages is refused", BPF_MAP_TYPE_RINGBUF, 0, 3 * 4096},
    {"a ring with a key is refused", BPF_MAP_TYPE_RINGBUF, 0, 65536, 4, 4},
    {"a program array with wide values is refused", BPF_MAP_TYPE_PROG_ARRAY, 0, 1, 4, 8},
};

static void is_refused_as_by_the_kernel(void **state)
{
    struct map *map = NULL;
    assert_true(failed(map_new(*state, &map)));
    assert_true(create_in_kernel(*state) < 0);
}

static void a_trie_gives_the_longest_matching_prefix(void **state)
{
    (void)state;
    OWNED(map) struct map *trie = create(&kinds[3]);
    const struct key wide = {4, {0xa0}};
    const struct key narrow = {9, {0xab, 0x80}};
    assert_int_equal(map_update(trie, &wide, "wide...", BPF_ANY), 0);
    assert_int_equal(map_update(trie, &narrow, "narrow.", BPF_ANY), 0);
    assert_string_equal(map_lookup(trie, &(struct key){16, {0xab, 0xff}}), "narrow.");
    assert_string_equal(map_lookup(trie, &(struct key){16, {0xab, 0x7f}}), "wide...");
    assert_null(map_lookup(trie, &(struct key){16, {0xb0}}));
}

static void a_program_array_has_slots_that_can_be_emptied(void **state)
{
    (void)state;
    const struct map_spec spec = {"programs", BPF_MAP_TYPE_PROG_ARRAY, 0, 2, 4, 4};
    OWNED(map) struct map *stub = create(&spec);
    const uint32_t one = 1;
    assert_int_equal(map_update(stub, &one, &one, BPF_ANY), 0);
    assert_int_equal(map_delete(stub, &one), 0);
    map_free(TAKE(stub)); // A skip jumps past cleanups.

    OWNED(descriptor) const int real = create_in_kernel(&spec);
    stub = create(&spec);
    for (uint32_t slot = 0; slot <= spec.max_entries; slot++) {
        assert_int_equal(map_delete(stub, &slot), bpf_map_delete_elem(real, &slot));
        assert_int_equal(map_update(stub, &slot, &one, BPF_EXIST),
                         bpf_map_update_elem(real, &slot, &one, BPF_EXIST));
    }
}

static void take_in_order(void *context, const void *record, size_t size)
{
    uint64_t *count = context;
    assert_int_equal(size, 50);
    assert_int_equal(*(const uint64_t *)record, (*count)++);
}

// A record takes its size rounded up to 8, and a header of 8. The ring never fills completely.
static void a_full_ring_refuses_records_until_it_is_drained(void **state)
{
    (void)state;
    OWNED(map) struct map *ring = create(&(struct map_spec){"ring", BPF_MAP_TYPE_RINGBUF, 0, 4096});
    uint64_t record[7] = {0};
    for (; record[0] < 4096 / 64 - 1; record[0]++)
        assert_int_equal(map_output(ring, record, 50), 0);
    assert_int_equal(map_output(ring, record, 50), -EAGAIN);
    uint64_t count = 0;
    map_drain(ring, take_in_order, &count);
    assert_int_equal(count, 63);
    assert_int_equal(map_output(ring, record, 50), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trie_gives_the_longest_matching_prefix),
        cmocka_unit_test(a_program_array_has_slots_that_can_be_emptied),
        cmocka_unit_test(a_full_ring_refuses_records_until_it_is_drained),
    };
    return run_table(kinds, random_calls_give_the_same_results) +
           run_table(refused, is_refused_as_by_the_kernel) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
