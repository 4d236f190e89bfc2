// For scripts/coverage: appends the name of every way that a walk ends to $COREWIND_ENDS_LOG. The
// linker puts this between the native unwinder and its ring buffer.

#include <stdio.h>
#include <stdlib.h>

#include "bpf/protocol.h"
#include "table/ends.h"

typedef int64_t ringbuf_output(const void *map, const void *record, uint64_t size, uint64_t flags);

ringbuf_output real_output __asm__("__real_stub_ringbuf_output");
ringbuf_output logged_output __asm__("__wrap_stub_ringbuf_output");

int64_t logged_output(const void *map, const void *record, uint64_t size, uint64_t flags)
{
    const struct trace *trace = record;
    const char *path = getenv("COREWIND_ENDS_LOG");
    FILE *log = path && *(const uint32_t *)record == RECORD_TRACE ? fopen(path, "ae") : NULL;
    if (log) {
        fprintf(log, "%s\n", end_name(trace->end));
        fclose(log);
    }
    return real_output(map, record, size, flags);
}
