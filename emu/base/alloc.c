#include "base/alloc.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

__attribute__((weak)) bool release_spare_memory(void)
{
    return false;
}

// Whether an allocation has to be tried again.
static bool must_retry(bool has_failed)
{
    if (has_failed && !release_spare_memory())
        out_of_memory();
    return has_failed;
}

void *allocate(size_t count, size_t size)
{
    void *memory;
    do
        memory = calloc(count ? count : 1, size ? size : 1);
    while (must_retry(!memory));
    return memory;
}

void *reallocate(void *memory, size_t count, size_t size)
{
    void *moved;
    do
        moved = reallocarray(memory, count ? count : 1, size);
    while (must_retry(!moved));
    return moved;
}

char *copy_text(const char *text)
{
    const size_t size = strlen(text) + 1;
    return memcpy(reallocate(NULL, size, 1), text, size);
}

char *format_list(const char *pattern, va_list arguments)
{
    char *text = NULL;
    int length;
    do {
        va_list copy;
        va_copy(copy, arguments);
        length = vasprintf(&text, pattern, copy);
        va_end(copy);
    } while (must_retry(length < 0));
    return text;
}

char *format(const char *pattern, ...)
{
    return FORMATTED(pattern);
}

// Below this, clearing the memory is cheaper than the system calls and the faults.
#define SMALLEST_SPARSE 16384

void *sparse_allocate(uint64_t size)
{
    if (size < SMALLEST_SPARSE)
        return allocate(size, 1);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    // Where huge pages are the default, one byte written would cost 2 MiB of zeroing.
    if (size >= 2U << 20)
        madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

void sparse_free(void *memory, uint64_t size)
{
    if (size < SMALLEST_SPARSE)
        free(memory);
    else if (memory)
        munmap(memory, size);
}

bool has_room_for(uint64_t size)
{
    void *room = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return room != MAP_FAILED && munmap(room, size) == 0;
}

void need_headroom(void)
{
    while (must_retry(!has_room_for(UINT64_C(8) << 20))) {
    }
}
