// Damage for each interpreter, HotSpot's blobs, a perf map, and the loader's lists.

#include "tests/fuzz/hotspot_image.h"
#include "tests/fuzz/seeds.h"
#include "tests/support/scene.h"

static void put(uint8_t *heap, size_t offset, uint64_t word)
{
    memcpy(heap + offset, &word, sizeof word);
}

// Each has the description of a Python function, which the others' readers get some way into.
static void add_interpreters(void)
{
    static const uint64_t words[] = {11, 7, 2, 4, 0x20ac0061, 1, 1, 'f', 8, 0x02f10042e80100d8};
    for (uint8_t which = 0; which < 7; which++) {
        uint8_t seed[12 + sizeof words + 4] = {which, 1, 20, 0, 8};
        memcpy(seed + 12, words, sizeof words);
        add_seed("interpreters", seed, sizeof seed);
    }
}

static void add_blob(uint8_t version, const char *name)
{
    enum {
        BLOB_TEXT = 0x300,
        SEGMENTS = 0x340,
        PCS = 0x380,
        SCOPES = 0x3a0,
        BODY = 0x400,
        BLOB_SIZE = 0x440,
    };
    static const enum vm_field pointers[] = {
        HEAPS,           ARRAY_DATA,     SPACE_LOW,         INTERPRETER,           QUEUE_BUFFER,
        COMPILED_METHOD, NMETHOD_METHOD, METHOD_CONSTANT,   CONSTANT_POOL,         POOL_CLASS,
        CLASS_NAME,      VERSION,        BLOB_MUTABLE_DATA, NMETHOD_IMMUTABLE_DATA};
    static const struct word values[] = {
        {ARRAY_LENGTH, 1},
        {HEAP_SEGMENT_BITS, 12},
        {SPACE_HIGH, STACK(BLOB_SIZE)},
        {BLOCK_IS_USED, 1},
        {BLOB_NAME, STACK(BLOB_TEXT)},
        {BLOB_FRAME_WORDS, 4},
        {BLOB_FRAME_COMPLETE, 5},
        {BLOB_CODE, STACK(BODY)},
        {BLOB_CODE_OFFSET, BODY},
        {BLOB_DATA_OFFSET, BLOB_SIZE},
        {COMPILED_SCOPES, STACK(SCOPES)},
        {NMETHOD_SCOPES_OFFSET, SCOPES},
        {NMETHOD_PCS_OFFSET, PCS},
        {NMETHOD_PCS_END_OFFSET, SCOPES},
        {NMETHOD_STUBS_OFFSET, BLOB_SIZE},
        {QUEUE_END, BLOB_SIZE},
        {CODELET_SIZE, BLOB_SIZE},
        {CODELET_NAME, STACK(BLOB_TEXT)},
        {CONSTANT_FLAGS, 1},
        {CONSTANT_WORDS, BLOB_SIZE / 8},
        {SYMBOL_LENGTH, 5},
        {SYMBOL_BODY, 0x5629495b28}, // "([I)V"
    };
    // push rbp; sub rsp, 16; call; add rsp, 16; pop rbp; ret
    static const uint8_t code[] = "\x55\x48\x83\xec\x10\xe8\0\0\0\0\x48\x83\xc4\x10\x5d\xc3";
    uint8_t seed[3 + BLOB_SIZE] = {version, (BODY + 10) % 256, (BODY + 10) / 256};
    uint8_t *heap = seed + 3;
    for (size_t i = 0; i < COUNT_OF(pointers); i++)
        put(heap, 8 * (size_t)pointers[i], STACK(0));
    for (size_t i = 0; i < COUNT_OF(values); i++)
        put(heap, 8 * values[i].place, values[i].value);
    put(heap, SEGMENT_MAP_AT + 8 * (size_t)SPACE_LOW, STACK(SEGMENTS));
    put(heap, PCS + 8, UINT64_C(1) << 32 | 10);
    put(heap, SCOPES, version == 17 ? 0x02010000 : 0x03020100);
    memcpy(heap + BLOB_TEXT, name, strlen(name) + 1);
    memcpy(heap + BODY, code, sizeof code);
    add_seed("hotspot", seed, sizeof seed);
}

// Two namespaces of one object each. A debugger is told of the second only from version 2 on.
static void add_link_map(uint64_t version)
{
    const uint64_t seed[][8] = {
        {DT_DEBUG, STACK(0x40), 0, 0, 'a', STACK(0x100)},
        {version, STACK(0xc0), 0, 0, 0, STACK(0x80)},
        {version, STACK(0x100)},
        {ANONYMOUS, STACK(0x20), STACK(0)},
        {CODE(0), STACK(0x20), STACK(0), 0, 0, STACK(0x100), 1},
    };
    add_seed("link_map", seed, sizeof seed);
}

void add_runtimes(void)
{
    static const char *const blobs[] = {"nmethod", "Interpreter", "I2C/C2I", "StubRoutines"};
    for (size_t i = 0; i < COUNT_OF(blobs); i++) {
        add_blob(17, blobs[i]);
        add_blob(25, blobs[i]);
    }
    add_link_map(1);
    add_link_map(2);
    static const char map[] = "10 40 JS:*work /a.js:1:2\n0x20 0x8 later\r\nf0 10 unfinished";
    add_seed("perf_map", map, strlen(map));
    static const char kallsyms[] = "\x10\x01\0\x81\xff\xff\xff\xff"
                                   "ffffffff81000000 T _text\nffffffff81000100 t first\n"
                                   "ffffffff81000100 W alias\nffffffff81000200 T _etext\n"
                                   "ffffffffc0000000 t loaded\t[tun]\n";
    add_seed("kallsyms", kallsyms, sizeof kallsyms - 1);
    add_interpreters();
}
