#include "samples/process.h"

#include <stdio.h>

#include "base/text.h"
#include "space/moved_code.h"

// A program that takes turns with a few plugins need not have their tables built again each time.
#define UNMAPPED_FILES_SPARED 8

struct process *process_new(struct process_context *context, uint32_t pid)
{
    struct snapshot *snapshot = snapshot_new(context->name, context->arch);
    snapshot->pid = pid;
    struct process *process = NEW(struct process);
    *process = (struct process){context,
                                ++context->last_serial,
                                pid ? format("pid %u", pid) : copy_text("swapper"),
                                .space = space_new(snapshot, &context->space_options),
                                .memory = excerpt_new(snapshot),
                                .threads.value_size = sizeof(struct thread_name),
                                .uses.value_size = sizeof(struct file_use)};
    space_use_perf_map(process->space, format(LOCAL_PERF_MAP, pid));
    return process;
}

void process_free(struct process *process)
{
    if (!process)
        return;
    process_unload(process);
    space_free(process->space);
    hash_map_cleanup(&process->threads);
    hash_map_cleanup(&process->uses);
    exec_window_cleanup(&process->exec_window);
    code_watch_cleanup(&process->code_watch);
    free(process->container);
    free(process->name);
    free(process);
}

void process_set_name(struct process *process, const char *name)
{
    char *printable = text_printable(name);
    free(process->name);
    process->name = printable;
    strncpy(process->space->snapshot->command, name, sizeof process->space->snapshot->command - 1);
}

void process_add_thread(struct process *process, uint32_t tid, const char *name)
{
    OWNED(heap) char *printable = name ? text_printable(name) : NULL;
    struct thread_name *own = hash_map_insert(&process->threads, &tid, sizeof tid);
    if (printable)
        snprintf(own->text, sizeof own->text, "%s", printable);
}

bool process_remove_thread(struct process *process, uint32_t tid)
{
    const struct thread_name *name = hash_map_find(&process->threads, &tid, sizeof tid);
    if (name) {
        process->last_exited = tid;
        process->last_exited_name = *name;
    }
    return hash_map_remove(&process->threads, &tid, sizeof tid);
}

const char *process_thread_name(const struct process *process, uint32_t tid)
{
    const struct thread_name *name = hash_map_find(&process->threads, &tid, sizeof tid);
    if (!name && tid == process->last_exited)
        name = &process->last_exited_name;
    return name && name->text[0] ? name->text : NULL;
}

struct file_use *process_use_of(struct process *process, const struct space_file *file)
{
    return hash_map_insert(&process->uses, &file, sizeof(struct space_file *));
}

void process_forget(struct process *process, struct range range)
{
    for (size_t i = 0; i < MAX_LOADERS && process->loaders[i]; i++)
        loader_forget(process->loaders[i], range);
    code_watch_note_change(&process->code_watch);
}

void process_drop_files(struct process *process, size_t spared)
{
    struct space *space = process->space;
    size_t unused = 0;
    for (size_t i = space->snapshot->files.count; i-- > 0;) {
        struct space_file *file = space_file(space, space->snapshot->files.items[i]);
        if (file->mapped->regions.count || process_use_of(process, file)->holds ||
            ++unused <= spared)
            continue;
        hash_map_remove(&process->uses, &file, sizeof(struct space_file *));
        space_drop_file(space, file);
    }
}

// A runtime may protect all its code anew each time that it writes there, or adds to it. That
// changes no rule of what was mapped, and those of sites go by the code itself. One page may be a
// signal trampoline's.
static struct range part_that_is_new(const struct snapshot *snapshot, const struct region *region)
{
    struct range range = region->range;
    if (region->file || range.end - range.start <= MEMORY_PAGE)
        return range;
    for (const struct region *known; range.start < range.end; range.start = known->range.end) {
        known = snapshot_region_at(snapshot, range.start);
        if (!known || known->file || known->access != region->access)
            break;
    }
    return range;
}

void process_map(struct process *process, struct region region)
{
    process->last_mapped = region.range = part_that_is_new(process->space->snapshot, &region);
    if (region.range.start >= region.range.end)
        return;
    process_forget(process, region.range);
    space_map_region(process->space, region);
    if (region.file)
        recorded_vdso_supply(&process->context->vdso, process->space,
                             space_file(process->space, region.file));
}

// `region` is yet to get its file.
static void map_named(struct process *process, struct region region, const char *name,
                      const struct file_identity *identity)
{
    const struct space_file *file = space_file_for_mapping(process->space, name, identity);
    region.file = file ? file->mapped : NULL;
    if (!file || strcmp(file->mapped->path, VDSO_NAME) == 0)
        region.offset = 0;
    process_map(process, region);
    if (file)
        process_drop_files(process, UNMAPPED_FILES_SPARED);
}

void process_map_event(struct process *process, const struct map_event *event, uint64_t time)
{
    if (event->range.start >= event->range.end)
        return;
    const struct event_clock *clock = &process->context->clock;
    struct file_identity identity = {.device = event->device,
                                     .inode = event->inode,
                                     .generation = event->generation,
                                     .mapped_after = event_clock_earliest(clock, time),
                                     .mapped_by = event_clock_latest(clock, time)};
    identity_set_build_id(&identity, event->build_id);
    map_named(process, (struct region){event->range, event->access, .offset = event->offset},
              event->path, &identity);
}

void process_map_like(struct process *process, const struct region *region)
{
    const struct mapped_file *file = region->file;
    map_named(process, *region, file ? file->path : "",
              file ? &file->identity : &(struct file_identity){0});
}

void process_unmap(struct process *process, struct range range)
{
    process_forget(process, range);
    snapshot_unmap(process->space->snapshot, range);
    process_drop_files(process, UNMAPPED_FILES_SPARED);
}

struct space_file *process_renew_file(struct process *process, const struct space_file *old)
{
    const struct mapped_file *mapped = old->mapped;
    struct mapped_file *new =
        snapshot_add_file(process->space->snapshot, mapped->path, &mapped->identity);
    while (mapped->regions.count) {
        struct region region = mapped->regions.items[0];
        region.file = new;
        process_forget(process, region.range);
        snapshot_map_region(process->space->snapshot, region);
    }
    return space_file(process->space, new);
}

void process_close_modules(struct process *process, size_t most)
{
    OWNED(vector) struct VECTOR_OF(struct space_file *) open = {0};
    space_each_file(file, process->space) {
        if (file->state == FILE_FOUND)
            vector_push(&open, file);
    }
    for (size_t i = 0; open.count > most && i < open.count - most / 2; i++)
        process_renew_file(process, open.items[i]);
}

void process_hold_stack(struct process *process, const struct stack *stack)
{
    vector_each(frame, &stack->frames) {
        if (frame->file)
            process_use_of(process, frame->file)->holds++;
    }
}

void process_release_stack(struct process *process, const struct stack *stack)
{
    vector_each(frame, &stack->frames) {
        if (frame->file)
            process_use_of(process, frame->file)->holds--;
    }
}

struct error *process_loader(struct process *process, struct tables *tables, struct loader **out)
{
    struct loader **slot = process->loaders;
    while (slot < process->loaders + MAX_LOADERS - 1 && *slot && loader_tables(*slot) != tables)
        slot++;
    if (!*slot)
        TRY(loader_new(tables, process->space, process->context->runtime_frames, slot));
    *out = *slot;
    return NULL;
}

void process_unload(struct process *process)
{
    for (size_t i = 0; i < MAX_LOADERS; i++)
        loader_free(TAKE(process->loaders[i]));
}

struct error *process_replay(struct process *process, struct replayer *replayer,
                             const struct walk_input *input, struct stack *out)
{
    struct loader *loader = NULL;
    TRY(process_loader(process, replayer_tables(replayer), &loader));
    process->memory->pieces = *input->memory;
    struct error *error = replay_from(replayer, loader, input->start, input->interpreted, out);
    process->memory->pieces = (struct pieces){0};
    return error;
}
