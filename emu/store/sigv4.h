// AWS Signature Version 4, for S3. libcurl has its own, but what that does with paths, queries and
// payload hashes differs between the releases that distributions ship.

#pragma once

#include <time.h>

#include "base/vector.h"
#include "store/aws.h"

struct sigv4_request {
    const char *method;
    const char *host;
    const char *path;         // As it is sent.
    const char *query;        // Encoded, sorted by name, and with an = after every name; or "".
    const char *payload_hash; // SHA-256, in hex.
    time_t time;
};

// Appends the headers that are signed, and the signature.
MUST_CHECK struct error *sigv4_sign(const struct aws *aws, const struct sigv4_request *request,
                                    struct strings *headers);
