// S3's replies, parsed by expat, which is loaded on first use. They are plain enough to be taken as
// a flat list of their elements, each at the place where it ends.

#pragma once

#include "base/error.h"
#include "base/vector.h"

struct xml_element {
    char *path; // Such as "/Error/Code".
    char *text; // Empty if it has children.
};

struct xml VECTOR_OF(struct xml_element);

// Appends the document's elements.
MUST_CHECK struct error *xml_parse(const struct buffer *document, struct xml *out);

// The text of the first element with this path, or NULL.
const char *xml_text(const struct xml *xml, const char *path);

void xml_cleanup(struct xml *xml);
