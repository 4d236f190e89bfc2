#include "engine/engine.h"

#include <time.h>

#include "engine/kernel.h"
#include "engine/kernel_object.h"
#include "engine/native.h"
#include "engine/vm.h"

static bool is_kind(struct engine_choice choice, const char *kind)
{
    return strcmp(choice.kind ? choice.kind : "native", kind) == 0;
}

struct error *engine_check_choice(struct engine_choice choice)
{
    if (is_kind(choice, "kernel"))
        return kernel_check_privileges();
    if (is_kind(choice, "native"))
        return choice.object ? error_new("--object takes --engine vm or --engine kernel") : NULL;
    return is_kind(choice, "vm")
               ? NULL
               : error_new("there is no engine '%s'; there are native, vm and kernel", choice.kind);
}

struct error *engine_open(struct engine_choice choice, const struct arch *arch,
                          const struct config *config, struct engine **out)
{
    static const struct native_image *const images[ARCH_COUNT] = {
        [ARCH_AMD64] = &native_image_amd64,
        [ARCH_ARM64] = &native_image_arm64,
    };
    if (is_kind(choice, "vm"))
        return vm_open(choice.object, arch, config, out);
    if (is_kind(choice, "kernel"))
        return kernel_open(choice.object, arch, config, out);
    TRY(engine_check_choice(choice));
    return native_open(images[arch->id], config, out);
}

void engine_free(struct engine *engine)
{
    if (engine)
        engine->ops->free(engine);
}

const char *tail_program_name(enum program slot)
{
#define NAME(constant, function) [constant] = #function,
    static const char *const names[] = {TAIL_PROGRAMS(NAME)};
#undef NAME
    return names[slot];
}

uint64_t engine_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
