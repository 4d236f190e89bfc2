#include "store/s3_upload.h"

#include <inttypes.h>

#include "base/text.h"
#include "store/xml.h"

#define PART_SIZE (UINT64_C(16) << 20)
#define MAX_PARTS 10000 // S3's limit.
#define MAX_ETAG_LENGTH 256

struct upload {
    struct s3 *s3;
    const char *name;
    const char *id_query; // "uploadId=..."
};

// S3 wants a length on every POST, even an empty one.
static struct error *post(const struct upload *upload, const char *query, struct buffer *text,
                          struct xml *answer)
{
    OWNED(source) struct source *body = source_from_buffer(text, "the request");
    const struct s3_request request = {"POST", upload->name, query, .body = {body, 0, body->size}};
    OWNED(http_reply) struct http_reply reply = {0};
    TRY(s3_send(upload->s3, &request, &reply));
    return xml_parse(&reply.body, answer);
}

static struct error *send_part(const struct upload *upload, uint64_t number, struct http_body part,
                               struct buffer *manifest)
{
    OWNED(heap) char *query = format("partNumber=%" PRIu64 "&%s", number, upload->id_query);
    const struct s3_request request = {"PUT", upload->name, query, .body = part};
    OWNED(http_reply) struct http_reply reply = {0};
    TRY(s3_send(upload->s3, &request, &reply));
    if (!reply.etag || strlen(reply.etag) > MAX_ETAG_LENGTH || strpbrk(reply.etag, "<&"))
        return error_new("the reply has no usable ETag");
    buffer_print(manifest, "<Part><PartNumber>%" PRIu64 "</PartNumber><ETag>%s</ETag></Part>",
                 number, reply.etag);
    return NULL;
}

static struct error *send_parts(const struct upload *upload, struct source *content)
{
    const uint64_t least_size = content->size / MAX_PARTS + 1;
    const uint64_t part_size = least_size > PART_SIZE ? least_size : PART_SIZE;
    OWNED(vector) struct buffer manifest = {0};
    buffer_print(&manifest, "<CompleteMultipartUpload>");
    for (uint64_t offset = 0, number = 1; offset < content->size; offset += part_size, number++) {
        const struct http_body part = {content, offset, smaller(part_size, content->size - offset)};
        TRY(error_wrap(send_part(upload, number, part, &manifest), "part %" PRIu64, number));
    }
    buffer_print(&manifest, "</CompleteMultipartUpload>");
    OWNED(xml) struct xml answer = {0};
    return post(upload, upload->id_query, &manifest, &answer);
}

static struct error *upload_in_parts(struct s3 *s3, const char *name, struct source *content)
{
    struct upload upload = {.s3 = s3, .name = name};
    OWNED(xml) struct xml answer = {0};
    TRY(post(&upload, "uploads=", &(struct buffer){0}, &answer));
    const char *id = xml_text(&answer, "/InitiateMultipartUploadResult/UploadId");
    if (!id)
        return error_new("the reply has no UploadId");
    OWNED(heap) char *encoded = query_value(id);
    OWNED(heap) char *id_query = format("uploadId=%s", encoded);
    upload.id_query = id_query;

    // Parts that are left behind show in no listing, but are paid for.
    struct error *error = send_parts(&upload, content);
    if (error && failed(s3_do(s3, &(struct s3_request){"DELETE", name, .query = id_query})))
        error_prefix(error, "the upload could not be aborted");
    return error;
}

struct error *s3_upload(struct s3 *s3, const char *name, struct source *content)
{
    if (content->size > PART_SIZE)
        return upload_in_parts(s3, name, content);
    return s3_do(s3, &(struct s3_request){"PUT", name, .body = {content, 0, content->size}});
}
