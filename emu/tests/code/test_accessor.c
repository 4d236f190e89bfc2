// What accessors give away. The truth is this process's own C library, and the source of a small
// one.

#include "tests/support/scene.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "code/accessor.h"
#include "module/dynamic.h"

// More than glibc keeps in a thread's own structure, and in the first block after that.
#define KEY_COUNT 70

static void the_path_through_pthread_getspecific_leads_to_the_value_that_was_set(void **state)
{
    (void)state;
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_NEXT, "pthread_getspecific"), &library));
    OWNED(module) struct module *module = NULL;
    OWNED(code) struct code *code = NULL;
    struct range getter;
    assert_ok(module_open_path(library.dli_fname, &module));
    assert_ok(code_new(module, &code));
    assert_true(module_export(module, "pthread_getspecific", &getter));

    static pthread_key_t keys[KEY_COUNT];
    for (pthread_key_t *key = keys; key < keys + KEY_COUNT; key++) {
        assert_int_equal(pthread_key_create(key, NULL), 0);
        assert_int_equal(pthread_setspecific(*key, key), 0);
        struct thread_path path;
        assert_true(accessor_find_result(code, getter.start, *key, &path));
        const char *pointer = __builtin_thread_pointer();
        for (size_t i = 0; i < path.count; i++)
            memcpy(&pointer, pointer + path.offsets[i], sizeof pointer);
        assert_ptr_equal(pointer, key);
    }
    assert_false(accessor_find_result(code, getter.start, 1U << 20, &(struct thread_path){0}));
}

static const char source[] =
    "void *pthread_getspecific(unsigned key);\n"
    "struct key { int is_made; unsigned key; };\n"
    "struct { char other[5000]; struct key first, second; } state;\n"
    "#define APART __attribute__((noinline))\n"
    "APART int is_made(struct key *key) { return key->is_made; }\n"
    "APART void *get(struct key *key) { return pthread_getspecific(key->key); }\n"
    "void *direct(void) { return state.first.is_made ? pthread_getspecific(state.first.key) : 0; "
    "}\n"
    "void *through_calls(void) { return is_made(&state.second) ? get(&state.second) : 0; }\n"
    "void *either(int which) { return get(which ? &state.first : &state.second); }\n"
    "void *computed(void) { return pthread_getspecific(state.first.key + 1); }\n"
    "void *neither(void) { return &state; }\n"
    "int main(void) { return 0; }\n";

static const struct build {
    const char *command;
} builds[] = {
    {"x86_64-linux-gnu-gcc -O2 -no-pie -fno-pie"},
    {"x86_64-linux-gnu-gcc -O2 -fPIC -shared"},
    {"x86_64-linux-gnu-gcc -O2 -fPIC -shared -fno-plt -Wl,--hash-style=sysv"},
    {"x86_64-linux-gnu-gcc -O2 -fPIC -shared -fcf-protection -Wl,-z,ibtplt"},
    {"x86_64-linux-gnu-gcc -O0 -fPIC -shared"},
    {"clang --target=x86_64-linux-gnu -O2 -fPIC -shared"},
    {"aarch64-linux-gnu-gcc -O2 -no-pie -fno-pie"},
    {"aarch64-linux-gnu-gcc -O2 -fPIC -shared -mbranch-protection=standard"},
    {"aarch64-linux-gnu-gcc -O2 -fPIC -shared -Wl,-Bsymbolic"},
    {"aarch64-linux-gnu-gcc -O0 -fPIC -shared"},
    {"clang --target=aarch64-linux-gnu -O2 -fPIC -shared"},
};

// From the start of `state`; -1 if there is no answer.
static int64_t key_offset(struct code *code, const char *function)
{
    struct range accessor;
    struct range variable;
    uint64_t address = 0;
    assert_true(module_export(code->module, function, &accessor));
    assert_true(module_export(code->module, "state", &variable));
    return accessor_find_argument(code, accessor.start, "pthread_getspecific", &address)
               ? (int64_t)(address - variable.start)
               : -1;
}

static void the_key_is_found_however_the_accessor_is_compiled(void **state)
{
    (void)state;
    for (const struct build *build = builds; build < builds + COUNT_OF(builds); build++) {
        OWNED(heap) char *command = format("%s -rdynamic -s -x c -o built -", build->command);
        FILE *compiler = popen(command, "w"); // NOLINT(cert-env33-c)
        assert_non_null(compiler);
        fputs(source, compiler);
        if (pclose(compiler) != 0)
            skip_because("this fails: %s", command);

        OWNED(module) struct module *module = NULL;
        OWNED(code) struct code *code = NULL;
        assert_ok(module_open_path("built", &module));
        assert_ok(code_new(module, &code));
        OWNED(heap) char *expected = format("%s: 5004 5012 -1 -1 -1", build->command);
        assert_text(format("%s: %d %d %d %d %d", build->command, (int)key_offset(code, "direct"),
                           (int)key_offset(code, "through_calls"), (int)key_offset(code, "either"),
                           (int)key_offset(code, "computed"), (int)key_offset(code, "neither")),
                    expected);
    }
}

#define WORD(word) (word) & 0xff, (word) >> 8 & 0xff, (word) >> 16 & 0xff, (word) >> 24
#define FUNCTION(...)                              \
    {                                              \
        IMAGE_TEXT, 64, .code = BYTES(__VA_ARGS__) \
    }
#define FROM_THREAD(offset) 0x64, 0x48, 0x8b, 0x04, 0x25, offset, 0, 0, 0 // mov %fs:OFFSET, %rax
#define RET 0xc3

// Each is given the argument 5.
// clang-format off
static const struct row {
    const char *name;
    struct image_spec image;
    const char *expected;
} rows[] = {
    {"an index is scaled", // mov (%rax,%rdi,8), %rax
     AMD64(FUNCTION(FROM_THREAD(16), 0x48, 0x8b, 0x04, 0xf8, RET)), "16 40"},
    {"a comparison of the argument chooses the path, across a move", // cmp $5, %edi; mov %edi, %edx; jb
     AMD64(FUNCTION(0x83, 0xff, 5, 0x89, 0xfa, 0x72, 10, FROM_THREAD(8), RET, FROM_THREAD(24), RET)), "8"},
    {"but not across what sets flags", // cmp $5, %edi; add %esi, %edx; jb
     AMD64(FUNCTION(0x83, 0xff, 5, 0x01, 0xf2, 0x72, 10, FROM_THREAD(8), RET, FROM_THREAD(24), RET)), "none"},
    {"a value that is changed after it is loaded is no answer", // add $8, %rax
     AMD64(FUNCTION(FROM_THREAD(16), 0x48, 0x83, 0xc0, 8, RET)), "none"},
    {"nor is one that is not the thread's", // mov 8(%rsi), %rax
     AMD64(FUNCTION(0x48, 0x8b, 0x46, 8, RET)), "none"},
    {"an endless loop is given up on", AMD64(FUNCTION(0xeb, 0xfe)), "none"},
    {"arm64 has its thread's structure below the pointer",
     // mrs x1, tpidr_el0; sub x1, x1, #32; add x1, x1, w0, uxtw #2; ldr x0, [x1]; ret
     ARM64(FUNCTION(WORD(0xd53bd041), WORD(0xd1008021), WORD(0x8b204821), WORD(0xf9400020), WORD(0xd65f03c0))), "-12"},
};
// clang-format on

static void gives_the_path(void **state)
{
    const struct row *row = *state;
    OWNED(module) struct module *module = image_open(image_build(&row->image));
    OWNED(code) struct code *code = NULL;
    assert_ok(code_new(module, &code));
    struct thread_path path;
    struct buffer text = {0};
    if (!accessor_find_result(code, IMAGE_TEXT, 5, &path))
        buffer_print(&text, "none");
    else
        for (size_t i = 0; i < path.count; i++)
            buffer_print(&text, "%s%d", i ? " " : "", (int)path.offsets[i]);
    assert_text((char *)text.items, row->expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_path_through_pthread_getspecific_leads_to_the_value_that_was_set),
        scratch_test(the_key_is_found_however_the_accessor_is_compiled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) + run_table(rows, gives_the_path);
}
