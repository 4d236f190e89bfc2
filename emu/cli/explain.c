#include "cli/explain.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/print.h"
#include "symbols/frames.h"
#include "table/corrections.h"
#include "table/ends.h"
#include "table/rules.h"

#define REGISTERS_PER_LINE 3

// Everything observed of one frame. Any of it may be missing if the walk ended there.
struct account {
    const struct frame *frame;
    const struct observation *rule;
    const struct observation *reads;
    size_t read_count;
    const struct step_record *step;
};

static bool is_for_runtime(const struct observation *observation)
{
    return observation->type == RECORD_READ && observation->read.is_for_runtime;
}

// `next` is the first observation that is not yet accounted for.
static struct account account_for(const struct explanation *explanation, size_t index, size_t *next)
{
    const struct observations *all = explanation->observations;
    struct account account = {.frame = &explanation->stack->frames.items[index]};
    if (account.frame->kind == FRAME_INTERPRETED)
        return account;
    // Generated code is checked by reads of its own, between one step and the next rule.
    while (*next < all->count && all->items[*next].type != RECORD_RULE)
        ++*next;
    if (*next == all->count)
        return account;
    account.rule = &all->items[(*next)++];
    account.reads = account.rule + 1;
    for (; *next < all->count && all->items[*next].type == RECORD_READ &&
           !is_for_runtime(&all->items[*next]);
         ++*next)
        account.read_count++;
    if (*next < all->count && all->items[*next].type == RECORD_STEP)
        account.step = &all->items[(*next)++].step;
    return account;
}

static char *mapping_text(const struct explanation *explanation, const struct frame *frame)
{
    const struct region *region = snapshot_region_at(explanation->space->snapshot, frame->address);
    if (!region)
        return copy_text("none");
    struct buffer text = {0};
    buffer_print(&text, "0x%" PRIx64 "-0x%" PRIx64 " %s", region->range.start, region->range.end,
                 region->file ? region->file->path : "anonymous");
    if (frame->file)
        buffer_print(&text, ", bias 0x%" PRIx64, frame->address - frame->elf_address);
    return (char *)text.items;
}

// The unwinder knows a saved register only by its slot until a rule needs it. The value shown for
// one is the snapshot's.
static bool register_value(const struct explanation *explanation, const struct registers *registers,
                           uint32_t number, uint64_t *out)
{
    *out = registers->value[number];
    return !(registers->spilled >> number & 1) ||
           space_read(explanation->space, registers->value[number], out, sizeof *out);
}

static void print_registers(const struct explanation *explanation, const struct step_record *step)
{
    const struct arch *arch = explanation->space->arch;
    const struct registers *registers = &step->registers;
    printf("    caller   %s=0x%" PRIx64 "  %s=0x%" PRIx64 "  (cfa=0x%" PRIx64 ")",
           arch->registers[arch->pc].name, registers->value[arch->pc],
           arch->registers[arch->sp].name, registers->value[arch->sp], step->cfa);
    for (uint32_t number = 0, shown = 0; number < arch->pc; number++) {
        uint64_t value = 0;
        if (number == arch->sp || !(registers->known >> number & 1))
            continue;
        printf("%s%s=", shown++ % REGISTERS_PER_LINE ? "  " : "\n             ",
               arch->registers[number].name);
        if (registers->spilled >> number & 1)
            printf("[0x%" PRIx64 "]=", registers->value[number]);
        if (register_value(explanation, registers, number, &value))
            printf("0x%" PRIx64, value);
        else
            putchar('?');
    }
    putchar('\n');
}

static void print_read(const struct read_record *read)
{
    printf("    read     [0x%" PRIx64 "] ", read->address);
    if (read->succeeded && read->is_text)
        printf("a text of %" PRIu16 " bytes\n", read->size);
    else if (read->succeeded)
        printf("= 0x%" PRIx64 "\n", read->value);
    else
        puts("failed");
}

static void print_account(const struct explanation *explanation, size_t index,
                          const struct account *account)
{
    const struct arch *arch = explanation->space->arch;
    const struct frame *frame = account->frame;
    const char *name =
        explanation->with_names && frame->kind != FRAME_INTERPRETED ? frame_name(frame) : NULL;
    OWNED(heap) char *text = frame_text(account->frame);
    OWNED(heap) char *mapping = mapping_text(explanation, account->frame);
    print_in(COLOUR_BOLD, "  frame %zu  %s%s%s", index, text, name ? "  " : "", name ? name : "");
    OWNED(vector) struct buffer places = {0};
    buffer_print(&places, "\n");
    append_places(explanation->stack, explanation->lines, index, &places);
    fputs((const char *)places.items, stdout);
    if (frame->kind == FRAME_INTERPRETED)
        printf("    code     0x%" PRIx64 ", at %" PRId32 "\n", frame->address,
               (int32_t)frame->elf_address);
    else
        print_line("    mapping  %s", mapping);
    if (!account->rule)
        return;

    const struct rule *rule = &account->rule->rule;
    OWNED(heap) char *brief = rule_text(rule, arch);
    OWNED(heap) char *words = rule_in_words(rule, arch);
    if (account->rule->is_from_table)
        printf("    row      0x%" PRIx64 "  %s  %s\n", account->rule->row_address,
               rule_origin(rule), brief);
    else
        printf("    row      none; the mapping's own rule is: %s\n", brief);
    if (rule->correction)
        printf("    fix      %s: %s\n", correction_name(rule->correction),
               correction_reason(rule->correction));
    printf("    rule     %s\n", words);
    for (size_t i = 0; i < account->read_count; i++)
        print_read(&account->reads[i].read);
    if (account->step)
        print_registers(explanation, account->step);
}

// The note about a missing module is a better cure than the general one.
static const char *cure_for(const struct explanation *explanation)
{
    const struct stack *stack = explanation->stack;
    const struct space_file *file =
        stack->end == END_MISSING_MODULE
            ? space_file_at(explanation->space, vector_last(&stack->frames)->address)
            : NULL;
    return file && file->problem ? file->problem : end_cure(stack->end);
}

void print_explanation(const struct explanation *explanation)
{
    const struct stack *stack = explanation->stack;
    printf("thread %u\n", stack->lwp);
    for (size_t i = 0, next = 0; i < stack->frames.count; i++) {
        const struct account account = account_for(explanation, i, &next);
        print_account(explanation, i, &account);
    }
    vector_each(seen, explanation->observations) {
        if (!is_for_runtime(seen))
            continue;
        if (seen == explanation->observations->items || !is_for_runtime(seen - 1))
            puts("  runtime");
        print_read(&seen->read);
    }
    if (stack->end == END_COMPLETE) {
        puts("  complete");
        return;
    }
    print_in(COLOUR_RED, "  " ABORT_PREFIX "%s" ABORT_SUFFIX, end_name(stack->end));
    printf("\n    cause    %s\n", end_cause(stack->end));
    print_line("    cure     %s", cure_for(explanation));
}

static json_t *registers_to_json(const struct explanation *explanation,
                                 const struct step_record *step)
{
    const struct arch *arch = explanation->space->arch;
    json_t *json = json_pack("{so}", "cfa", json_address(step->cfa));
    for (uint32_t number = 0; number <= arch->pc; number++) {
        uint64_t value = 0;
        if (step->registers.known >> number & 1 &&
            register_value(explanation, &step->registers, number, &value))
            json_object_set_new(json, arch->registers[number].name, json_address(value));
    }
    return json;
}

static json_t *read_to_json(const struct read_record *read)
{
    if (read->is_text && read->succeeded)
        return json_pack("{so si}", "address", json_address(read->address), "text_size",
                         read->size);
    return json_pack("{so so}", "address", json_address(read->address), "value",
                     read->succeeded ? json_address(read->value) : json_null());
}

static json_t *account_to_json(const struct explanation *explanation, const struct account *account)
{
    if (account->frame->kind == FRAME_INTERPRETED)
        return json_pack("{so si}", "code", json_address(account->frame->address), "position",
                         (int32_t)account->frame->elf_address);
    OWNED(heap) char *mapping = mapping_text(explanation, account->frame);
    json_t *json = json_pack("{so}", "mapping", json_text(mapping));
    if (!account->rule)
        return json;

    const struct rule *rule = &account->rule->rule;
    OWNED(heap) char *brief = rule_text(rule, explanation->space->arch);
    json_t *reads = json_array();
    for (size_t i = 0; i < account->read_count; i++)
        json_array_append_new(reads, read_to_json(&account->reads[i].read));
    json_t *row = account->rule->is_from_table ? json_address(account->rule->row_address) : NULL;
    json_t *caller = account->step ? registers_to_json(explanation, account->step) : NULL;
    json_object_update_new(json, json_pack("{so? ss ss ss* so so?}", "row", row, "source",
                                           rule_origin(rule), "rule", brief, "correction",
                                           correction_name(rule->correction), "reads", reads,
                                           "caller", caller));
    return json;
}

void add_explanation(const struct explanation *explanation, json_t *thread)
{
    const struct stack *stack = explanation->stack;
    json_t *steps = json_array();
    for (size_t i = 0, next = 0; i < stack->frames.count; i++) {
        const struct account account = account_for(explanation, i, &next);
        json_array_append_new(steps, account_to_json(explanation, &account));
    }
    json_object_set_new(thread, "steps", steps);
    json_t *reads = json_array();
    vector_each(seen, explanation->observations) {
        if (is_for_runtime(seen))
            json_array_append_new(reads, read_to_json(&seen->read));
    }
    if (json_array_size(reads))
        json_object_set(thread, "runtime_reads", reads);
    json_decref(reads);
    if (stack->end != END_COMPLETE) {
        json_object_set_new(thread, "cause", json_string(end_cause(stack->end)));
        json_object_set_new(thread, "cure", json_text(cure_for(explanation)));
    }
}
