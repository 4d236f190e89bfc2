#include "base/error.h"

#include <errno.h>
#include <string.h>

static struct error *error_of(int code, char *message)
{
    struct error *error = NEW(struct error);
    error->message = message;
    error->code = code;
    return error;
}

struct error *error_new(const char *pattern, ...)
{
    return error_of(0, FORMATTED(pattern));
}

struct error *error_coded(int code, const char *pattern, ...)
{
    return error_of(code, FORMATTED(pattern));
}

struct error *error_from_errno(const char *pattern, ...)
{
    const int code = errno;
    OWNED(heap) char *context = FORMATTED(pattern);
    char scratch[128];
    return error_of(code, format("%s: %s", context, strerror_r(code, scratch, sizeof scratch)));
}

struct error *error_wrap(struct error *error, const char *pattern, ...)
{
    if (!error)
        return NULL;
    OWNED(heap) char *context = FORMATTED(pattern);
    char *message = format("%s: %s", context, error->message);
    free(error->message);
    error->message = message;
    return error;
}

void error_free(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}
