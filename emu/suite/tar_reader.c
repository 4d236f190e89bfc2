#include "suite/libarchive.h"
#include "suite/tar.h"

#define MAGIC_OFFSET 257
#define POSIX_MAGIC "ustar"
#define GNU_MAGIC "ustar  "

// Each magic is compared with its NUL, which no text file has.
bool tar_detect(struct source *source)
{
    char magic[sizeof GNU_MAGIC];
    return !failed(source_read(source, MAGIC_OFFSET, magic, sizeof magic)) &&
           (memcmp(magic, POSIX_MAGIC, sizeof POSIX_MAGIC) == 0 ||
            memcmp(magic, GNU_MAGIC, sizeof GNU_MAGIC) == 0);
}

void tar_members_cleanup(struct tar_members *members)
{
    vector_each(member, members)
        free(member->name);
    free(members->items);
}

static struct error *add_member(const struct libarchive *lib, struct archive_entry *entry,
                                struct range rest, struct tar_members *out)
{
    const char *name = lib->archive_entry_pathname(entry);
    if (!name || lib->archive_entry_filetype(entry) != AE_IFREG ||
        lib->archive_entry_hardlink(entry))
        return NULL;
    if (lib->archive_entry_sparse_count(entry) > 0)
        return error_new("%s is stored as a sparse file, which cannot be read in place", name);
    const uint64_t size = (uint64_t)lib->archive_entry_size(entry);
    if (!fits(rest.start, size, rest.end))
        return error_new("cut off in the middle of %s", name);
    vector_push(out, (struct tar_member){copy_text(name), rest.start, size});
    return NULL;
}

static struct error *list_members(const struct libarchive *lib, struct archive *archive,
                                  struct reader tar, struct tar_members *out)
{
    if (lib->archive_read_support_format_tar(archive) != ARCHIVE_OK ||
        lib->archive_read_open_memory(archive, tar.bytes, tar.size) != ARCHIVE_OK)
        return error_wrap(libarchive_error(lib, archive), "a damaged tar file");
    for (;;) {
        struct archive_entry *entry = NULL;
        const int result = lib->archive_read_next_header(archive, &entry);
        if (result == ARCHIVE_EOF)
            return NULL;
        // A pax name that is not ASCII draws a warning in the C locale, and keeps its bytes.
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return error_wrap(libarchive_error(lib, archive), "a damaged tar file");
        // Just the headers have been consumed, so the content starts here.
        const uint64_t offset = (uint64_t)lib->archive_filter_bytes(archive, 0);
        TRY(add_member(lib, entry, (struct range){offset, tar.size}, out));
    }
}

struct error *tar_list(struct source *tar, struct tar_members *out)
{
    struct libarchive lib;
    struct reader whole;
    TRY(error_wrap(libarchive_load(&lib), "%s", tar->name));
    TRY(source_view(tar, 0, tar->size, &whole));
    struct archive *archive = lib.archive_read_new();
    if (!archive)
        out_of_memory();
    struct error *error = list_members(&lib, archive, whole, out);
    lib.archive_read_free(archive);
    return error_wrap(error, "%s", tar->name);
}

struct member_source {
    struct source source;
    struct source *tar;
    uint64_t offset;
};

static struct error *member_read(struct source *source, uint64_t offset, void *out, size_t size)
{
    const struct member_source *member = (const struct member_source *)source;
    return source_read(member->tar, member->offset + offset, out, size);
}

static void member_release(struct source *source)
{
    (void)source; // The image is the tar's.
}

// Listing has viewed the whole tar, so all of its image is valid.
struct source *tar_member_open(struct source *tar, const struct tar_member *member)
{
    static const struct source_ops ops = {.read = member_read, .release = member_release};
    struct member_source *opened = NEW(struct member_source);
    opened->source = (struct source){.name = copy_text(member->name),
                                     .size = member->size,
                                     .image = tar->image + member->offset,
                                     .ops = &ops};
    opened->tar = tar;
    opened->offset = member->offset;
    return &opened->source;
}
