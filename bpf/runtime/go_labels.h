// The labels that runtime/pprof has put on the thread's goroutine.
//
// Their description is a text for each key and each value, in turn. They never change once they are
// set. To Go 1.23 they are a map from string to string, and since then a slice of pairs.

#pragma once

#include "describe.h"
#include "go.h"

#define GO_STRING_SIZE 16 // An address and a length.
#define MAX_GO_SLOTS 4096

// A map has its size, as a power of two, and its buckets. While it grows it has the old ones too.
#define GO_MAP_BITS 9
#define GO_MAP_BUCKETS 16
#define GO_MAP_OLD_BUCKETS 24
#define GO_MAP_FLAGS 8
#define GO_MAP_KEEPS_SIZE 8

// A bucket is a byte for each slot, the keys, the values, and the bucket that it overflows into.
#define GO_BUCKET_SLOTS 8
#define GO_BUCKET_VALUES (GO_BUCKET_SLOTS * (1 + GO_STRING_SIZE))
#define GO_BUCKET_OVERFLOW (GO_BUCKET_VALUES + GO_BUCKET_SLOTS * GO_STRING_SIZE)
#define GO_BUCKET_SIZE (GO_BUCKET_OVERFLOW + sizeof(uint64_t))
#define GO_SLOT_IN_USE 5 // Lower bytes mark one that is empty, or has been moved.

// A longer text is cut.
INLINE enum end describe_go_string(struct walk *walk, uint64_t string)
{
    const uint64_t text = READ(string);
    const uint64_t size = READ(string + sizeof text);
    return describe_text(walk, text, size < MAX_NAME_SIZE ? size : MAX_NAME_SIZE);
}

FUNCTION enum end describe_go_label(struct walk *walk, uint64_t key, uint64_t value)
{
    REQUIRE(walk, END_CORRUPT_TABLE);
    return describe_go_string(walk, key) ?: describe_go_string(walk, value);
}

INLINE enum end take_go_pair(struct walk *walk)
{
    struct go_walk *go = &walk->runtimes.go;
    if (go->left-- == 0)
        return END_COMPLETE;
    const uint64_t pair = go->next;
    go->next += 2 * GO_STRING_SIZE;
    return describe_go_label(walk, pair, pair + GO_STRING_SIZE);
}

INLINE enum end take_go_slot(struct walk *walk)
{
    struct go_walk *go = &walk->runtimes.go;
    if (!go->bucket) {
        if (go->left-- == 0)
            return END_COMPLETE;
        go->bucket = go->next;
        go->next += GO_BUCKET_SIZE;
    }
    const uint64_t bucket = go->bucket;
    const uint64_t slot = go->slot++ % GO_BUCKET_SLOTS;
    if (slot == GO_BUCKET_SLOTS - 1)
        go->bucket = READ(bucket + GO_BUCKET_OVERFLOW);
    if (READ_AS(uint8_t, bucket + slot) < GO_SLOT_IN_USE)
        return END_NONE;
    return describe_go_label(walk, bucket + GO_BUCKET_SLOTS + slot * GO_STRING_SIZE,
                             bucket + GO_BUCKET_VALUES + slot * GO_STRING_SIZE);
}

INLINE enum end take_go_label(struct walk *walk)
{
    return walk->runtimes.go.data.has_label_map ? take_go_slot(walk) : take_go_pair(walk);
}

DEFINE_LOOP(take_go_labels, take_go_label, MAX_GO_SLOTS)

// `count` is of buckets or of pairs.
INLINE enum end describe_go_labels(struct walk *walk, uint64_t first, uint64_t count)
{
    walk->runtimes.go.next = first;
    walk->runtimes.go.left = first ? count : 0;
    return take_go_labels(walk);
}

INLINE enum end describe_go_map(struct walk *walk, uint64_t map)
{
    const uint64_t count = bit(READ_AS(uint8_t, map + GO_MAP_BITS));
    const bool keeps_size = READ_AS(uint8_t, map + GO_MAP_FLAGS) & GO_MAP_KEEPS_SIZE;
    const uint64_t old_buckets = READ(map + GO_MAP_OLD_BUCKETS);
    TRY(describe_go_labels(walk, READ(map + GO_MAP_BUCKETS), count));
    return describe_go_labels(walk, old_buckets, keeps_size ? count : count / 2);
}

// As Go's own profiler does, this takes those of the goroutine that the system stack works for.
INLINE enum end find_go_labels(struct walk *walk)
{
    struct go_walk *go = &walk->runtimes.go;
    TRY(find_m(walk, walk->interpreting.pinned.values[GO_G - FIRST_PINNED]));
    const uint64_t goroutine = READ(go->m + go->data.m_curg);
    const uint64_t labels = goroutine ? READ(goroutine + go->data.g_labels) : 0;
    const uint64_t first = labels ? READ(labels) : 0;
    if (!first)
        return END_NONE;
    walk->trace.labels = LABELS_LOST;
    begin_description(walk);
    TRY(go->data.has_label_map ? describe_go_map(walk, first)
                               : describe_go_labels(walk, first, READ(labels + sizeof first)));
    walk->trace.labels = RESULT_OF(finish_description(walk));
    return END_NONE;
}

// A stack is right without its labels, and a thread that is entering Go has no goroutine yet.
INLINE enum end gather_go(struct walk *walk)
{
    const struct runtime_data *data = find_runtime(walk);
    REQUIRE(data, END_COMPLETE);
    walk->runtimes.go.data = data->go;
    const uint64_t fault = walk->trace.fault;
    find_go_labels(walk);
    walk->trace.fault = fault;
    return END_COMPLETE;
}
