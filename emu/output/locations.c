#include "output/locations.h"

#include <inttypes.h>

#include "base/cache.h"
#include "symbols/kernel_names.h"

// What tells one location from another. It has no padding, and its pointers are from keep.
struct key {
    enum profile_location_kind kind;
    uint32_t is_kernel_leaf; // Other kernel frames are named by the call before their address.
    const struct profile_mapping *mapping;
    uint64_t address;
    const char *text; // These two are NULL where the rest settles them.
    const char *name;
    const struct profile_thread *thread;
};

// The location that a frame of one process was last found to be, which saves building its key.
struct recent_frame {
    uint64_t process_serial;
    uint64_t code;    // The frame's struct space_file, or else its code or its address.
    uint32_t version; // The serial of that file, or else the frame's check.
    uint32_t id;
    uint64_t elf_address;
    uint32_t position;
};

struct recent_frames CACHE_OF(struct recent_frame, 12);

// A copy that lasts as long as the locations. Equal bytes give the same copy: the map has no
// values, so it returns its key.
static const void *keep(struct locations *locations, const void *bytes, size_t size)
{
    const size_t known = locations->kept.count;
    const void *copy = hash_map_insert(&locations->kept, bytes, size);
    if (locations->kept.count > known)
        locations->size += size + ENTRY_OVERHEAD;
    return copy;
}

static const char *keep_text(struct locations *locations, const char *text)
{
    return text ? keep(locations, text, strlen(text) + 1) : NULL;
}

static void describe_code(const struct module *module, struct profile_mapping *mapping)
{
    mapping->is_program =
        module->file->header.e_type == ET_EXEC || module_dynamic(module, DT_FLAGS_1) & DF_1_PIE;
    OWNED(vector) struct ranges code = {0};
    module_code_ranges(module, &code);
    const GElf_Phdr *first =
        code.count ? elf_file_segment_at(module->file, code.items[0].start) : NULL;
    if (!first)
        return;
    mapping->code = (struct range){first->p_vaddr, vector_last(&code)->end};
    mapping->code_offset = first->p_offset;
}

static const struct profile_mapping *keep_mapping(struct locations *locations,
                                                  const struct space_file *file)
{
    const struct module *module = file->module;
    const struct profile_mapping key = {
        keep_text(locations, file->mapped->path),
        keep_text(locations, module ? module->build_id : ""),
        .file_size = module && file->state != FILE_MISSING ? module->file->source->size : 0};
    struct profile_mapping *mapping =
        hash_map_insert(&locations->mappings_by_key, &key, offsetof(struct profile_mapping, code));
    if (!mapping->path) {
        *mapping = key;
        mapping->index = locations->mapping_count++;
        if (module)
            describe_code(module, mapping);
        vector_push(&locations->mappings, mapping);
        locations->size += 2 * sizeof key + ENTRY_OVERHEAD;
    }
    return mapping;
}

// Finds a location, or adds one that has no text yet.
static struct profile_location *find(struct locations *locations, struct key key)
{
    struct profile_location *location = hash_map_find(&locations->by_key, &key, sizeof key);
    if (!location) {
        location = hash_map_insert(&locations->by_key, &key, sizeof key);
        *location = (struct profile_location){(uint32_t)locations->by_id.count, key.kind,
                                              key.mapping, key.address, .thread = key.thread};
        vector_push(&locations->by_id, location);
        locations->size += sizeof key + sizeof *location + ENTRY_OVERHEAD;
    }
    return location;
}

// Gives a location a part for each place, or one if there is no place. A part with no function's
// name has `label`.
static void set_parts(struct locations *locations, struct profile_location *location,
                      const struct places *places, const char *label)
{
    const size_t count = larger(places->count, 1);
    struct stack_part *parts = allocate(count, sizeof *parts);
    for (size_t i = 0; i < count; i++) {
        struct source_place place =
            places->count ? places->items[count - 1 - i] : (struct source_place){0};
        place.function = keep_text(locations, place.function);
        place.file = keep_text(locations, place.file);
        const bool is_named = place.function && place.function[0];
        parts[i] = (struct stack_part){is_named ? place.function
                                                : keep_text(locations, i ? "[inlined]" : label),
                                       location->kind, i > 0, place};
    }
    location->parts = parts;
    location->part_count = count;
    location->has_places = places->count > 0;
    locations->size += count * sizeof *parts;
}

// A process is labelled by its name, and an event or an end by its name between `opening` and "]".
static uint32_t locate_heading(struct locations *locations, enum profile_location_kind kind,
                               const char *opening, const char *text, uint64_t address)
{
    const struct profile_location *last = locations->last_headings[kind];
    if (last && last->address == address && strcmp(last->text, text) == 0)
        return last->id;
    const struct key key = {kind, .address = address, .text = keep_text(locations, text)};
    struct profile_location *location = find(locations, key);
    locations->last_headings[kind] = location;
    if (!location->text) {
        OWNED(heap) char *label = format("%s%s%s", opening, text, opening[0] ? "]" : "");
        location->text = key.text;
        set_parts(locations, location, &(struct places){0}, label[0] ? label : "[unnamed]");
    }
    return location->id;
}

static uint32_t locate_thread(struct locations *locations, const struct sample *sample)
{
    const struct profile_thread thread = {
        sample->pid,
        sample->tid,
        keep_text(locations, sample->thread),
        keep_text(locations, sample->container),
        sample->labels.size ? keep(locations, sample->labels.bytes, sample->labels.size) : NULL,
        sample->labels.size};
    struct profile_location *location = find(
        locations, (struct key){PROFILE_THREAD, .thread = keep(locations, &thread, sizeof thread)});
    if (!location->text) {
        OWNED(heap) char *label = format("[%s %" PRIu32 "]", thread.name ?: "thread", thread.tid);
        set_parts(locations, location, &(struct places){0}, label);
        location->text = location->parts[0].label;
    }
    return location->id;
}

static uint32_t locate_kernel_frame(struct locations *locations, const struct sample *sample,
                                    size_t index)
{
    struct kernel_names *names = locations->naming != NAMING_NONE ? sample->kernel_names : NULL;
    struct key key = {PROFILE_KERNEL, index == 0, .address = sample->kernel[index]};
    if (kernel_names_may_change(names, key.address))
        key.name = keep_text(locations, kernel_frame_name(names, sample->kernel, index));
    struct profile_location *location = find(locations, key);
    if (!location->text) {
        OWNED(heap) char *text = format("0x%" PRIx64, location->address);
        location->text = keep_text(locations, text);
        location->name = keep_text(locations, kernel_frame_name(names, sample->kernel, index));
        set_parts(locations, location, &(struct places){0},
                  location->name && location->name[0] ? location->name : text);
    }
    return location->id;
}

static const char *keep_frame_text(struct locations *locations, const struct frame *frame)
{
    locations->text.count = 0;
    frame_append_text(frame, &locations->text);
    return keep_text(locations, (const char *)locations->text.items);
}

static const char *keep_frame_name(struct locations *locations, const struct frame *frame)
{
    return locations->naming != NAMING_NONE ? keep_text(locations, frame_name(frame)) : NULL;
}

// All the frames of a function with no name have one label, which is where it starts.
static void name_location(struct locations *locations, const struct sample *sample,
                          const struct frame *frame, struct profile_location *location)
{
    location->text = keep_frame_text(locations, frame);
    location->name = keep_frame_name(locations, frame);
    const char *label = location->text;
    if (!location->name && locations->naming != NAMING_NONE && sample->tables) {
        const struct frame start =
            frame_at_function_start(frame, sample->tables, sample->trusts_cfi);
        label = keep_frame_text(locations, &start);
    }
    OWNED(error) struct error *error = frame_places(frame, locations->naming, &locations->places);
    if (!locations->failure)
        locations->failure = TAKE(error);
    set_parts(locations, location, &locations->places, label);
}

// A build id and an address settle a frame's names, so it is named once for all processes. Any
// other frame has to be named to tell which location it is.
static const struct profile_location *
find_user_frame(struct locations *locations, const struct sample *sample, const struct frame *frame)
{
    struct key key = {PROFILE_USER,
                      .mapping = frame->file ? keep_mapping(locations, frame->file) : NULL,
                      .address = frame->elf_address};
    const bool is_settled = key.mapping && key.mapping->build_id[0] && !frame->is_trampoline &&
                            !frame->follows_no_call &&
                            !(frame->runtime && frame->runtime->ops->has_changing_names);
    if (!is_settled) {
        key.text = keep_frame_text(locations, frame);
        key.name = keep_frame_name(locations, frame);
    }
    struct profile_location *location = find(locations, key);
    if (!location->text)
        name_location(locations, sample, frame, location);
    return location;
}

// A runtime can rename its generated code at any time, and name what had no name.
static bool is_renamed(const struct locations *locations, const struct frame *frame, uint32_t id)
{
    const char *name = locations->by_id.items[id]->name;
    return locations->naming != NAMING_NONE && !(frame->file && name) &&
           strcmp(frame_name(frame) ?: "", name ?: "") != 0;
}

static uint32_t locate_user_frame(struct locations *locations, const struct sample *sample,
                                  const struct frame *frame)
{
    const uint64_t process_serial = sample->process_serial;
    if (frame->is_trampoline || frame->follows_no_call)
        return find_user_frame(locations, sample, frame)->id;
    const bool is_in_file = frame->file && !frame->code;
    const uint64_t code = is_in_file ? (uintptr_t)frame->file : frame->code ?: frame->address;
    const uint32_t version = is_in_file ? frame->file->serial : frame->check;
    struct recent_frame *recent =
        cache_at(locations->recent,
                 frame->address + frame->elf_address + frame->code + frame->position, {0});
    if (recent->elf_address != frame->elf_address || recent->code != code ||
        recent->position != frame->position || recent->version != version ||
        recent->process_serial != process_serial ||
        (frame->runtime && is_renamed(locations, frame, recent->id)))
        *recent = (struct recent_frame){process_serial,
                                        code,
                                        version,
                                        find_user_frame(locations, sample, frame)->id,
                                        frame->elf_address,
                                        frame->position};
    return recent->id;
}

const struct location_ids *locations_of_sample(struct locations *locations,
                                               const struct sample *sample)
{
    if (!locations->recent) {
        locations->recent = NEW(struct recent_frames);
        locations->by_key.value_size = sizeof(struct profile_location);
        locations->mappings_by_key.value_size = sizeof(struct profile_mapping);
    }
    const struct stack *stack = sample->stack;
    const size_t end = sample_end(sample);
    locations->stack.count = 0;
    vector_reserve(&locations->stack, PROFILE_USER + stack->frames.count + sample->kernel_count);
    uint32_t *next = locations->stack.items;

    *next++ = locate_heading(locations, PROFILE_PROCESS, "", sample->process, 0);
    if (sample->event)
        *next++ =
            locate_heading(locations, PROFILE_EVENT, "[", sample->event, sample->amount.measure);
    if (locations->with_threads)
        *next++ = locate_thread(locations, sample);
    if (end != END_COMPLETE)
        *next++ =
            locate_heading(locations, PROFILE_INCOMPLETE, "[incomplete: ", sample_end_name(end), 0);
    const struct frame *frames = stack->frames.items;
    for (size_t i = stack->frames.count; i-- > 0;)
        *next++ = locate_user_frame(locations, sample, &frames[i]);
    for (size_t i = sample->kernel_count; i-- > 0;)
        *next++ = locate_kernel_frame(locations, sample, i);
    locations->stack.count = (size_t)(next - locations->stack.items);
    return &locations->stack;
}

void locations_cleanup(struct locations *locations)
{
    vector_each(location, &locations->by_id)
        free((void *)(*location)->parts);
    hash_map_cleanup(&locations->by_key);
    hash_map_cleanup(&locations->mappings_by_key);
    free(locations->mappings.items);
    free(locations->places.items);
    error_free(locations->failure);
    hash_map_cleanup(&locations->kept);
    free(locations->by_id.items);
    free(locations->recent);
    free(locations->stack.items);
    free(locations->text.items);
    *locations = (struct locations){locations->naming, locations->with_threads,
                                    .mapping_count = locations->mapping_count};
}
