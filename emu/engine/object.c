#include "engine/object.h"

#include "base/embed.h"

EMBED(amd64_object, "unwinder.amd64.bpf.o");
EMBED(arm64_object, "unwinder.arm64.bpf.o");

struct reader embedded_object(const struct arch *arch)
{
    const uint8_t *const bounds[ARCH_COUNT][2] = {
        [ARCH_AMD64] = {amd64_object_start, amd64_object_end},
        [ARCH_ARM64] = {arm64_object_start, arm64_object_end},
    };
    const uint8_t *start = bounds[arch->id][0];
    return reader_of(start, (uintptr_t)bounds[arch->id][1] - (uintptr_t)start, 0);
}
