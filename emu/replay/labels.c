#include "replay/labels.h"

#include "base/text.h"
#include "runtime/interpreter.h"

struct label {
    char *key;
    char *value;
};

// A Go string may have NULs.
static char *read_printable(struct reader *description)
{
    OWNED(vector) struct buffer raw = {0};
    for (struct reader text = description_text(description); reader_left(&text);) {
        const uint8_t byte = read_u8(&text);
        if (byte)
            vector_push(&raw, byte);
        else
            text_append_character(&raw, 0);
    }
    vector_push(&raw, '\0');
    return text_printable((const char *)raw.items);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct label *)a)->key, ((const struct label *)b)->key);
}

void labels_read(struct reader description, struct buffer *out)
{
    OWNED(vector) struct VECTOR_OF(struct label) labels = {0};
    while (reader_left(&description)) {
        char *key = read_printable(&description);
        vector_push(&labels, (struct label){key, read_printable(&description)});
    }
    vector_sort(&labels, compare_keys);
    vector_each(label, &labels) {
        buffer_append(out, label->key, strlen(label->key) + 1);
        buffer_append(out, label->value, strlen(label->value) + 1);
        free(label->key);
        free(label->value);
    }
}

void labels_mark_lost(struct buffer *out)
{
    static const char label[] = "corewind.labels\0lost";
    buffer_append(out, label, sizeof label);
}
