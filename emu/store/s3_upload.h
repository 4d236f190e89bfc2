// Writing an object, in constant memory.

#pragma once

#include "store/s3.h"

// Large content goes in parts, so that a failure costs one part. An upload that fails is aborted.
MUST_CHECK struct error *s3_upload(struct s3 *s3, const char *name, struct source *content);
