#include "store/sigv4.h"

#include <nettle/hmac.h>

#include "base/text.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define HEX_SIZE (2 * SHA256_DIGEST_SIZE + 1)

// `out` may be the key.
static void hmac_of(const void *key, size_t key_size, const char *text, uint8_t *out)
{
    struct hmac_sha256_ctx hmac;
    hmac_sha256_set_key(&hmac, key_size, key);
    hmac_sha256_update(&hmac, strlen(text), (const uint8_t *)text);
    hmac_sha256_digest(&hmac, SHA256_DIGEST_SIZE, out);
}

static void hash_in_hex(const struct buffer *text, char *out)
{
    struct sha256_ctx hash;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_init(&hash);
    sha256_update(&hash, text->count, text->items);
    sha256_digest(&hash, sizeof digest, digest);
    text_hex(digest, sizeof digest, out);
}

// The key is the secret, narrowed by each part of the scope in turn.
static void sign_in_hex(const struct aws *aws, const char *day, const char *text, char *out)
{
    OWNED(heap) char *secret = format("AWS4%s", aws->secret);
    uint8_t digest[SHA256_DIGEST_SIZE];
    hmac_of(secret, strlen(secret), day, digest);
    const char *const steps[] = {aws->region, "s3", "aws4_request", text};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        hmac_of(digest, sizeof digest, steps[i], digest);
    text_hex(digest, sizeof digest, out);
}

void sigv4_sign(const struct aws *aws, const struct sigv4_request *request, struct strings *headers)
{
    struct tm utc;
    char moment[sizeof "20130524T000000Z"];
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", gmtime_r(&request->time, &utc));
    OWNED(heap) char *day = format("%.8s", moment);
    OWNED(heap) char *scope = format("%s/%s/s3/aws4_request", day, aws->region);

    // Sorted by name, as the canonical request must have them.
    const struct {
        const char *name;
        const char *value;
    } fields[] = {
        {"host", request->host},
        {"x-amz-content-sha256", request->payload_hash},
        {"x-amz-date", moment},
        {"x-amz-security-token", aws->token},
    };
    OWNED(vector) struct buffer canonical = {0};
    OWNED(vector) struct buffer names = {0};
    buffer_print(&canonical, "%s\n%s\n%s\n", request->method, request->path, request->query);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!fields[i].value)
            continue;
        buffer_print(&canonical, "%s:%s\n", fields[i].name, fields[i].value);
        buffer_print(&names, "%s%s", i ? ";" : "", fields[i].name);
        vector_push(headers, format("%s: %s", fields[i].name, fields[i].value));
    }
    buffer_print(&canonical, "\n%s\n%s", (char *)names.items, request->payload_hash);

    char canonical_hash[HEX_SIZE];
    char signature[HEX_SIZE];
    hash_in_hex(&canonical, canonical_hash);
    OWNED(heap) char *text = format(ALGORITHM "\n%s\n%s\n%s", moment, scope, canonical_hash);
    sign_in_hex(aws, day, text, signature);
    vector_push(headers, format("authorization: " ALGORITHM
                                " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                                aws->key_id, scope, (char *)names.items, signature));
}
