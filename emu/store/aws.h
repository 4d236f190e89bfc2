// Where S3 is and who we are to it, as AWS's own tools are told: by the environment, and then by a
// profile in the credentials and config files. Nothing here asks the network.

#pragma once

#include "base/error.h"

struct aws {
    char *key_id; // With the secret, NULL for requests that go unsigned.
    char *secret;
    char *token; // May be NULL.
    char *region;
    char *endpoint; // NULL for AWS itself.
};

// Fills a zeroed struct, which needs its cleanup even after a failure.
MUST_CHECK struct error *aws_load(struct aws *out);

void aws_cleanup(struct aws *aws);

// Whether a server's text repeats the secret or the token, and so must not be shown.
bool aws_is_revealed_by(const struct aws *aws, const char *text);
