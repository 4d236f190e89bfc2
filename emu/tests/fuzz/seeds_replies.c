// Conversations with a bucket, as fuzz_s3.c takes them.

#include "tests/fuzz/seeds.h"

#define ANY_REF "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

void add_replies(void)
{
    static const char *const conversations[] = {
        "L200\n\n<ListBucketResult><IsTruncated>true</IsTruncated><Contents><Key>blobs/" ANY_REF
        "</Key><Size>12</Size><LastModified>2024-01-02T03:04:05.000Z</LastModified></Contents>"
        "<NextContinuationToken>a+b=</NextContinuationToken></ListBucketResult>\f"
        "200\n\n<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>",
        "L503 1\n\n\f403\n\n<?xml version=\"1.0\"?><Error><Code>AccessDenied</Code>"
        "<Message>made-up-secret &amp; more</Message></Error>",
        "L200\n\n<!DOCTYPE a [<!ENTITY b \"c\">]><a><![CDATA[&b;]]></a>",
        "G307 https://127.0.0.1/a\n\n\f!200 8\nETag: \"a\"\n\nhalf\f"
        "206 4\nContent-Range: bytes 4-7/8\n\nhalf",
        "G!200\n\nhalf\f416\n\n\f404\n\n<Error><Code>NoSuchBucket</Code></Error>",
        "P200\n\n<InitiateMultipartUploadResult><UploadId>a/b</UploadId>"
        "</InitiateMultipartUploadResult>\f200\nETag: \"a\"\n\n\f200\netag: b\n\n\f"
        "200\n\n<Error><Code>InternalError</Code></Error>\f200\n\n<Done/>",
    };
    for (size_t i = 0; i < COUNT_OF(conversations); i++)
        add_seed("s3", conversations[i], strlen(conversations[i]));
}
