// Requests to a bucket: signed if there are credentials, and repeated while the failure may pass.

#pragma once

#include "store/address.h"
#include "store/http.h"

struct s3 {
    struct aws aws; // Zeroed for a plain web server.
    struct address address;
    struct http *http;
};

struct s3_request {
    const char *method;
    const char *name;  // Of the object, after the prefix. NULL for the bucket itself.
    const char *query; // As sigv4.h wants it. May be NULL.
    struct http_body body;
    struct download *download; // As in http.h. Only a download follows redirects, and unsigned.
};

// Fills a zeroed reply with that of a success. An error holds S3's own code if there is one, and
// no secret. Its code is ENOENT if the object is not there.
MUST_CHECK struct error *s3_send(struct s3 *s3, const struct s3_request *request,
                                 struct http_reply *reply);

// The same, for when success is all there is to know.
MUST_CHECK struct error *s3_do(struct s3 *s3, const struct s3_request *request);

void s3_cleanup(struct s3 *s3);
