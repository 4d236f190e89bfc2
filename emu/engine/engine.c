#include "engine/engine.h"

#include "engine/native.h"

struct error *engine_check_kind(const char *kind)
{
    if (kind && strcmp(kind, "native") != 0)
        return error_new("there is no engine '%s'; this build has: native", kind);
    return NULL;
}

struct error *engine_open(const char *kind, const struct arch *arch, const struct config *config,
                          struct engine **out)
{
    static const struct native_image *const images[ARCH_COUNT] = {
        [ARCH_AMD64] = &native_image_amd64,
        [ARCH_ARM64] = &native_image_arm64,
    };
    TRY(engine_check_kind(kind));
    return native_open(images[arch->id], config, out);
}

void engine_free(struct engine *engine)
{
    if (engine)
        engine->ops->free(engine);
}
