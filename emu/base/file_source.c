// The sources that are regular files. Their image is a mapping of the file where the program can
// survive its shrinking, and else a copy that is read as it is viewed.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/guard.h"
#include "base/source.h"
#include "base/text.h"

// A process can have more libraries than this one may have descriptors.
#define LEAST_SIZE_TO_STAY_OPEN (UINT64_C(128) << 10)
#define LAST_DESCRIPTOR_TO_STAY_OPEN 127 // Of a file that is mapped.

#define CHUNK_SIZE (UINT64_C(16) << 10)

struct file_source {
    struct source source;
    int descriptor;
    bool *has_chunk; // For a copy.
};

static struct error *lose(const struct source *source, const struct error *cause)
{
    struct error *error =
        error_coded(EIO, "%s: %s", source->name,
                    cause->code == ENODATA ? "it was cut short while in use" : cause->message);
    guard_note_loss(error);
    return error;
}

// A page fault on a mapped file brings in its neighbours too, which costs far more than a pread.
// After an I/O error the mapping is tried, where another is a SIGBUS: no caller can take that for
// a fault in the content.
static struct error *mapping_read(struct source *source, uint64_t offset, void *out, size_t size)
{
    const struct file_source *file = (const struct file_source *)source;
    if (file->descriptor >= 0) {
        OWNED(error) struct error *error = read_at(file->descriptor, offset, out, size);
        if (!error || error->code == ENODATA)
            return error ? lose(source, error) : NULL;
    }
    memcpy(out, source->image + offset, size);
    return NULL;
}

static void mapping_release(struct source *source)
{
    if (source->image)
        munmap(source->image, source->size);
    descriptor_cleanup(&((struct file_source *)source)->descriptor);
}

static const struct source_ops mapping_ops = {.read = mapping_read, .release = mapping_release};

static struct error *map_file(struct file_source *file)
{
    struct source *source = &file->source;
    void *image = mmap(NULL, source->size, PROT_READ, MAP_PRIVATE, file->descriptor, 0);
    if (image == MAP_FAILED)
        return error_from_errno("%s: cannot map it", source->name);
    source->image = image;
    if (source->size < LEAST_SIZE_TO_STAY_OPEN || file->descriptor > LAST_DESCRIPTOR_TO_STAY_OPEN)
        close(descriptor_take(&file->descriptor));
    return NULL;
}

static uint64_t chunks_in(uint64_t size)
{
    return align_up(size, CHUNK_SIZE) / CHUNK_SIZE;
}

static struct error *copy_read(struct source *source, uint64_t offset, void *out, size_t size)
{
    const struct file_source *file = (const struct file_source *)source;
    if (file->descriptor < 0) {
        memcpy(out, source->image + offset, size);
        return NULL;
    }
    OWNED(error) struct error *error = read_at(file->descriptor, offset, out, size);
    return error ? lose(source, error) : NULL;
}

static struct error *copy_fill(struct source *source, uint64_t offset, uint64_t size)
{
    bool *has_chunk = ((struct file_source *)source)->has_chunk;
    const uint64_t end = chunks_in(offset + size);
    for (uint64_t first = offset / CHUNK_SIZE, next; first < end; first = next + 1) {
        for (next = first; next < end && !has_chunk[next];)
            next++;
        if (next == first)
            continue;
        const uint64_t start = first * CHUNK_SIZE;
        TRY(copy_read(source, start, source->image + start,
                      smaller(next * CHUNK_SIZE, source->size) - start));
        memset(has_chunk + first, true, next - first);
    }
    return NULL;
}

static void copy_release(struct source *source)
{
    struct file_source *file = (struct file_source *)source;
    sparse_free(source->image, source->size);
    sparse_free(file->has_chunk, chunks_in(source->size));
    descriptor_cleanup(&file->descriptor);
}

static const struct source_ops copy_ops = {copy_fill, copy_read, copy_release};

static struct error *start_copy(struct file_source *file)
{
    struct source *source = &file->source;
    source->ops = &copy_ops;
    source->image = sparse_allocate(source->size);
    file->has_chunk = sparse_allocate(chunks_in(source->size));
    if (!source->image || !file->has_chunk)
        out_of_memory();
    if (source->size >= LEAST_SIZE_TO_STAY_OPEN)
        return NULL;
    TRY(copy_fill(source, 0, source->size));
    close(descriptor_take(&file->descriptor));
    return NULL;
}

struct error *source_from_descriptor(int descriptor, const char *name, struct source **out)
{
    struct file_source *file = NEW(struct file_source);
    *file = (struct file_source){{.name = copy_text(name), .ops = &mapping_ops},
                                 .descriptor = descriptor};
    OWNED(source) struct source *source = &file->source;

    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return error_from_errno("%s", name);
    source->size = (uint64_t)status.st_size;
    if (source->size == 0)
        close(descriptor_take(&file->descriptor));
    else
        TRY(catches_lost_pages() ? map_file(file) : start_copy(file));
    *out = TAKE(source);
    return NULL;
}

struct error *source_open(const char *path, struct source **out)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_from_errno("%s", path);
    if (!S_ISREG(status.st_mode))
        return error_new("%s: %s, not a regular file", path,
                         S_ISDIR(status.st_mode) ? "a directory" : "a pipe, socket or device");
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0) {
        struct error *error = error_from_errno("%s", path);
        if (error->code == EMFILE || error->code == ENFILE)
            guard_note_loss(error);
        return error;
    }
    TRY(source_from_descriptor(descriptor, path, out));
    (*out)->path = copy_text(path);
    return NULL;
}

// A path through /proc/PID/root also lapses when its process ends, and so does any other in /proc.
static bool may_have_lapsed(const char *path)
{
    if (!text_starts_with(path, "/proc/"))
        return false;
    const char *root = strstr(path, "/root/");
    OWNED(heap) char *directory = root ? format("%.*s/root", (int)(root - path), path) : NULL;
    return !directory || !is_directory(directory);
}

bool source_is_deleted(const struct source *source)
{
    struct stat status;
    if ((source->ops == &mapping_ops || source->ops == &copy_ops) &&
        fstat(((const struct file_source *)source)->descriptor, &status) == 0)
        return status.st_nlink == 0;
    return source->path && stat(source->path, &status) != 0 && errno == ENOENT &&
           !may_have_lapsed(source->path);
}
