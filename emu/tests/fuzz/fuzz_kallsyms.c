// A copy of /proc/kallsyms, after eight bytes that are an address to look up in it.

#include <sys/mman.h>

#include "base/file.h"
#include "symbols/kallsyms.h"
#include "tests/fuzz/fuzz.h"

static void require_near(const struct kallsyms *list, uint64_t address)
{
    const struct kernel_symbol *symbol = kallsyms_find(list, address);
    require(!symbol || (symbol->address <= address && !strpbrk(symbol->name, "\r\n") &&
                        kallsyms_module_start(list, symbol) <= symbol->address));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_of(data, size, 0);
    const uint64_t address = read_u64(&input);
    const struct reader text = read_part(&input, reader_left(&input));
    OWNED(kallsyms) struct kallsyms excerpt = {0};
    kallsyms_excerpt(text, address, &excerpt);
    require_near(&excerpt, address);

    OWNED(descriptor) const int descriptor = memfd_create("kallsyms", MFD_CLOEXEC);
    OWNED(heap) char *path = format("/proc/self/fd/%d", descriptor);
    OWNED(kallsyms) struct kallsyms whole = {0};
    require_ok(write_at(descriptor, 0, text.bytes, text.size));
    kallsyms_read(path, &whole);
    require_near(&whole, address);
    require_near(&whole, kallsyms_text_address(path));
    return 0;
}
