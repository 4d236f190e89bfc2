#include "base/error.h"

void error_prefix(struct error *error, const char *pattern, ...)
{
    OWNED(heap) char *context = FORMATTED(pattern);
    char *message = format("%s: %s", context, error->message);
    free(error->message);
    error->message = message;
}

void error_free(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->details);
    free(error);
}
