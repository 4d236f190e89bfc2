#include "store/remote.h"

#include "base/text.h"

struct error *remote_open(const char *location, struct meter meter, struct remote **out)
{
    if (text_starts_with(location, "s3://") || text_starts_with(location, "http://") ||
        text_starts_with(location, "https://"))
        return error_wrap(remote_open_bucket(location, meter, out), "the remote");
    if (strstr(location, "://"))
        return error_new("the remote must be s3://BUCKET/PREFIX, an http(s) URL or a directory");
    *out = remote_of_directory(location, meter);
    return NULL;
}

void remote_free(struct remote *remote)
{
    if (remote)
        remote->ops->release(remote);
    free(remote);
}
