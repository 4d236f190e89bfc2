#include "table/v8.h"

#include "module/dynamic.h"

bool module_is_v8(const struct module *module)
{
    return module_export(module, "_ZN2v82V810GetVersionEv", &(struct range){0});
}
