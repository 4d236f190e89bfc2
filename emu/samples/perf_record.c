#include "samples/perf_record.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/text.h"

#define WORD UINT64_C(8)

// Newer than the oldest <linux/perf_event.h> that this builds with.
#define FORMAT_LOST (1U << 4)
#define BRANCH_COUNTERS (1U << 19)
#define MISC_FILTERED_BY_BPF (1U << 15)

#define TRAILER_FIELDS                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

void perf_decoded_cleanup(struct perf_decoded *decoded)
{
    vector_cleanup(&decoded->kernel);
    vector_cleanup(&decoded->counters);
}

inline void perf_set_register(const struct arch *arch, unsigned number, uint64_t value,
                              struct registers *registers)
{
    const bool is_general = arch->perf.general >> number & 1;
    if (!is_general && !is_vg_number(arch, number))
        return;
    const uint8_t dwarf = is_general ? arch->perf.dwarf_numbers[number] : REGISTER_VG;
    registers->value[dwarf] = value;
    registers->known |= UINT64_C(1) << dwarf;
}

// The size of those `fields` that are `present`, each being one word.
static uint64_t size_of_fields(uint64_t present, uint64_t fields)
{
    return WORD * (uint64_t)__builtin_popcountll(present & fields);
}

// Steps over `count` items, however wild that is.
static struct reader read_array(struct reader *reader, uint64_t count, uint64_t item_size)
{
    return read_part(reader, count > UINT16_MAX ? UINT64_MAX : count * item_size);
}

// A trailer has the same fields in the same order, less two, and with the identifier last.
static struct perf_stamp read_stamp(struct reader *reader, uint64_t fields)
{
    struct perf_stamp stamp = {0};
    if (fields & PERF_SAMPLE_IDENTIFIER)
        stamp.id = read_u64(reader);
    if (fields & PERF_SAMPLE_IP)
        stamp.ip = read_u64(reader);
    if (fields & PERF_SAMPLE_TID) {
        stamp.pid = read_u32(reader);
        stamp.tid = read_u32(reader);
    }
    if (fields & PERF_SAMPLE_TIME)
        stamp.time = read_u64(reader);
    read_bytes(reader, size_of_fields(fields, PERF_SAMPLE_ADDR));
    if (fields & PERF_SAMPLE_ID) {
        const uint64_t id = read_u64(reader);
        stamp.id = fields & PERF_SAMPLE_IDENTIFIER ? stamp.id : id;
    }
    read_bytes(reader, size_of_fields(fields, PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    return stamp;
}

// Takes the trailer off the end of the record.
static struct perf_stamp take_trailer(struct reader *record, const struct perf_event_attr *attr)
{
    const uint64_t fields = attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0;
    const uint64_t size = smaller(size_of_fields(fields, fields), reader_left(record));
    record->size -= size;
    struct reader trailer = reader_of(record->bytes + record->size, size, 0);
    struct perf_stamp stamp = read_stamp(&trailer, fields & ~(uint64_t)PERF_SAMPLE_IDENTIFIER);
    if (fields & PERF_SAMPLE_IDENTIFIER)
        stamp.id = read_u64(&trailer);
    record->overrun |= trailer.overrun;
    return stamp;
}

static struct perf_stamp take_stamp(struct reader *record, uint32_t type,
                                    const struct perf_event_attr *attr)
{
    return type == PERF_RECORD_SAMPLE ? read_stamp(record, attr->sample_type)
                                      : take_trailer(record, attr);
}

struct perf_stamp perf_record_stamp(struct reader record, const struct perf_event_attr *attr)
{
    const uint32_t type = perf_record_header(&record).type;
    return take_stamp(&record, type, attr);
}

// The times come after a single counter's value, and before all those of a group.
static void read_counters(struct reader *record, uint64_t read_format, struct perf_decoded *out)
{
    const bool is_group = read_format & PERF_FORMAT_GROUP;
    const uint64_t times = size_of_fields(read_format, PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                           PERF_FORMAT_TOTAL_TIME_RUNNING);
    const uint64_t count = is_group ? read_u64(record) : 1;
    read_bytes(record, is_group ? times : 0);
    for (uint64_t i = 0; i < count && !record->overrun; i++) {
        struct perf_counter counter = {.value = read_u64(record)};
        read_bytes(record, is_group ? 0 : times);
        counter.id = read_format & PERF_FORMAT_ID ? read_u64(record) : 0;
        read_bytes(record, size_of_fields(read_format, FORMAT_LOST));
        vector_push(&out->counters, counter);
    }
}

static void skip_branches(struct reader *record, uint64_t branch_type)
{
    const uint64_t count = read_u64(record);
    read_bytes(record, size_of_fields(branch_type, PERF_SAMPLE_BRANCH_HW_INDEX));
    read_array(record, count, 3 * WORD + size_of_fields(branch_type, BRANCH_COUNTERS));
}

// Markers in the chain say whose frames follow.
static void read_kernel_frames(struct reader *record, struct numbers *out)
{
    struct reader chain = read_array(record, read_u64(record), WORD);
    for (uint64_t context = 0; reader_left(&chain);) {
        const uint64_t address = read_u64(&chain);
        if (address >= PERF_CONTEXT_MAX)
            context = address;
        else if (context == PERF_CONTEXT_KERNEL)
            vector_push(out, address);
    }
}

static struct error *read_registers(struct reader *record, uint64_t mask, const struct arch *arch,
                                    struct sample_event *sample)
{
    const uint64_t abi = read_u64(record);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE) {
        sample->abi = SAMPLE_KERNEL_ONLY;
        return NULL;
    }
    if (abi > PERF_SAMPLE_REGS_ABI_64)
        return error_new("sample at 0x%" PRIx64 ": registers of the unknown ABI %" PRIu64,
                         record->origin, abi);
    for (; mask; mask &= mask - 1)
        perf_set_register(arch, (unsigned)__builtin_ctzll(mask), read_u64(record),
                          &sample->registers);
    const uint64_t known = sample->registers.known;
    if (abi == PERF_SAMPLE_REGS_ABI_32)
        sample->abi = SAMPLE_32_BIT;
    else if (known >> arch->pc & known >> arch->sp & 1)
        sample->abi = SAMPLE_64_BIT;
    return NULL;
}

// The room that was set aside is followed by how much of it the kernel could fill.
static struct error *read_stack(struct reader *record, struct sample_event *sample)
{
    const uint64_t room = read_u64(record);
    sample->stack = read_bytes(record, room);
    sample->stack_size = room ? read_u64(record) : 0;
    if (sample->stack_size > room)
        return error_new("sample at 0x%" PRIx64 ": %zu bytes of stack do not fit in %" PRIu64,
                         record->origin, sample->stack_size, room);
    return NULL;
}

static struct error *read_sample(struct reader *record, const struct perf_event_attr *attr,
                                 const struct arch *arch, struct perf_decoded *out)
{
    const uint64_t fields = attr->sample_type;
    out->event.kind = EVENT_SAMPLE;
    out->period = fields & PERF_SAMPLE_PERIOD ? read_u64(record) : 0;
    out->counters.count = 0;
    if (fields & PERF_SAMPLE_READ)
        read_counters(record, attr->read_format, out);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        read_kernel_frames(record, &out->kernel);
    out->event.sample =
        (struct sample_event){.kernel = out->kernel.items, .kernel_count = out->kernel.count};
    if (fields & PERF_SAMPLE_RAW)
        read_bytes(record, read_u32(record));
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(record, attr->branch_sample_type);
    if (fields & PERF_SAMPLE_REGS_USER)
        TRY(read_registers(record, attr->sample_regs_user, arch, &out->event.sample));
    return fields & PERF_SAMPLE_STACK_USER ? read_stack(record, &out->event.sample) : NULL;
}

// Only x86-64's processors note addresses for the kernel to put among the registers; software
// events accept precise_ip and ignore it. A sample in the kernel has the user registers that were
// saved on the way in.
enum sample_precision perf_precision_of(uint16_t misc, const struct perf_event_attr *attr,
                                        const struct arch *arch)
{
    if (arch != &arch_amd64 || (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
        return SAMPLE_INTERRUPTED;
    if (misc & PERF_RECORD_MISC_EXACT_IP)
        return SAMPLE_AFTER_INSTRUCTION;
    const bool is_counter = attr->type != PERF_TYPE_SOFTWARE &&
                            attr->type != PERF_TYPE_TRACEPOINT &&
                            attr->type != PERF_TYPE_BREAKPOINT;
    return attr->precise_ip && is_counter ? SAMPLE_BEFORE_INSTRUCTION : SAMPLE_INTERRUPTED;
}

static void read_thread(struct reader *record, struct event *event)
{
    event->pid = read_u32(record);
    event->tid = read_u32(record);
}

static void read_build_id(struct reader *record, struct perf_decoded *out)
{
    const size_t size = smaller(read_u32(record) & 0xff, PERF_BUILD_ID_SIZE);
    const uint8_t *id = read_bytes(record, PERF_BUILD_ID_SIZE);
    if (id && size) {
        text_hex(id, size, out->build_id);
        out->event.map.build_id = out->build_id;
    }
}

static void read_inode(struct reader *record, struct map_event *map)
{
    const uint32_t major = read_u32(record);
    const uint32_t minor = read_u32(record);
    map->device = makedev(major, minor);
    map->inode = read_u64(record);
    map->generation = (uint32_t)read_u64(record);
}

uint32_t perf_access_of(uint32_t protection)
{
    return (protection & PROT_READ ? PF_R : 0U) | (protection & PROT_WRITE ? PF_W : 0U) |
           (protection & PROT_EXEC ? PF_X : 0U);
}

// What MMAP2 has more than MMAP.
static void read_map_details(struct reader *record, uint16_t misc, struct perf_decoded *out)
{
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        read_build_id(record, out);
    else
        read_inode(record, &out->event.map);
    out->event.map.access = perf_access_of(read_u32(record));
    read_u32(record); // MAP_SHARED and the like.
}

static void read_map(struct reader *record, struct perf_event_header header,
                     struct perf_decoded *out)
{
    struct map_event *map = &out->event.map;
    out->event.kind = EVENT_MAP;
    read_thread(record, &out->event);
    *map = (struct map_event){.range.start = read_u64(record)};
    map->range.end = map->range.start + read_u64(record);
    map->offset = read_u64(record);
    map->access = header.misc & PERF_RECORD_MISC_MMAP_DATA ? PF_R : PF_R | PF_X;
    if (header.type == PERF_RECORD_MMAP2)
        read_map_details(record, header.misc, out);
    map->path = read_string(record);
    out->is_event = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER &&
                    map->range.start < map->range.end;
}

static void read_task(struct reader *record, struct perf_event_header header, struct event *event)
{
    event->kind = header.type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
    event->pid = read_u32(record);
    event->parent_pid = read_u32(record);
    event->tid = read_u32(record);
    event->parent_tid = read_u32(record);
    // perf makes up such a fork for a process that ran already. It owes its parent nothing.
    if (header.misc & PERF_RECORD_MISC_FORK_EXEC)
        event->parent_pid = event->pid;
}

static void read_side_band(struct reader *record, struct perf_event_header header,
                           struct perf_decoded *out)
{
    struct event *event = &out->event;
    switch (header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        read_map(record, header, out);
        break;
    case PERF_RECORD_COMM:
        event->kind = header.misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_NAME;
        read_thread(record, event);
        event->name = read_string(record);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        read_task(record, header, event);
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        event->kind = EVENT_LOST;
        read_bytes(record, header.type == PERF_RECORD_LOST ? WORD : 0); // The event's id.
        event->lost = read_u64(record);
        out->is_event = !(header.misc & MISC_FILTERED_BY_BPF);
        break;
    default:
        out->is_event = false;
    }
}

struct error *perf_record_decode(struct reader record, const struct perf_event_attr *attr,
                                 const struct arch *arch, struct perf_decoded *out)
{
    const struct perf_event_header header = perf_record_header(&record);
    const struct perf_stamp stamp = take_stamp(&record, header.type, attr);
    out->is_event = true;
    out->event.pid = stamp.pid;
    out->event.tid = stamp.tid;
    out->event.time = stamp.time;
    if (header.type != PERF_RECORD_SAMPLE) {
        read_side_band(&record, header, out);
        return out->is_event ? reader_check(&record, "record") : NULL;
    }
    out->kernel.count = 0;
    if (!(attr->sample_type & PERF_SAMPLE_CALLCHAIN) && stamp.ip &&
        (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
        vector_push(&out->kernel, stamp.ip);
    TRY(read_sample(&record, attr, arch, out));
    struct sample_event *sample = &out->event.sample;
    sample->precision = perf_precision_of(header.misc, attr, arch);
    // The call chain is the interrupt's, and the thread may have entered the kernel by then.
    if (sample->precision != SAMPLE_INTERRUPTED)
        sample->kernel_count = 0;
    return reader_check(&record, "sample");
}
