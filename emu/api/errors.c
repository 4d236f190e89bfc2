#include "api/errors.h"

#include "base/text.h"

struct corewind_error {
    enum corewind_code code;
    const char *message;
};

static const struct corewind_error no_memory = {COREWIND_NO_MEMORY, "out of memory"};

static enum corewind_code code_of(const struct error *error)
{
    switch (error->code) {
    case MISUSE:
        return COREWIND_INVALID_ARGUMENT;
    case ENOENT:
    case ENOTDIR:
    case ESRCH:
        return COREWIND_NOT_FOUND;
    case EACCES:
    case EPERM:
        return COREWIND_NOT_PERMITTED;
    case ENOTSUP:
        return COREWIND_UNSUPPORTED;
    case ELIBACC:
        return COREWIND_MISSING_LIBRARY;
    case EAGAIN:
    case EDQUOT:
    case EMFILE:
    case ENFILE:
    case ENOSPC:
    case EROFS:
        return COREWIND_SYSTEM_ERROR;
    case EIO:
        return COREWIND_FILE_LOST;
    default:
        return COREWIND_BAD_INPUT;
    }
}

struct corewind_error *error_publish(struct error *error)
{
    if (!error)
        return NULL;
    if (error->code == ENOMEM) {
        error_free(error);
        return error_of_no_memory();
    }
    struct corewind_error *published = NEW(struct corewind_error);
    *published = (struct corewind_error){code_of(error), text_printable(error->message)};
    error_free(error);
    return published;
}

struct corewind_error *error_of_no_memory(void)
{
    return (struct corewind_error *)&no_memory;
}

enum corewind_code corewind_error_code(const struct corewind_error *error)
{
    return error->code;
}

const char *corewind_error_message(const struct corewind_error *error)
{
    return error->message;
}

void corewind_error_free(struct corewind_error *error)
{
    if (!error || error == &no_memory)
        return;
    free((char *)error->message);
    free(error);
}
