#include "samples/sample_walk.h"

void sample_walk_cleanup(struct sample_walk *walk)
{
    stack_cleanup(&walk->stack);
    vector_cleanup(&walk->longer_copy);
}

// The walk wanted a word from just below the copy. If an epilogue has popped that, a register has
// it: the copy gets such words back, and the walk starts again.
static struct error *unwind_from_epilogue(struct sample_walk *walk)
{
    struct process *process = walk->process;
    const struct registers *registers = &walk->start.registers;
    struct loader *loader = NULL;
    TRY(process_loader(process, replayer_tables(walk->replayer), &loader));
    const uint64_t pc = registers->value[process->space->arch->pc];
    const struct loaded_mapping *mapping = loader_table_at(loader, pc);
    struct popped popped = {0};
    if (mapping)
        TRY(tables_popped(mapping->table, pc - mapping->bias, &popped));
    size_t count = 0;
    while (count < popped.count && registers->known >> popped.registers[count] & 1)
        count++;
    const uint64_t added = count * sizeof(uint64_t);
    struct piece *copy = &walk->copy;
    if (added == 0 || added > copy->range.start)
        return NULL;

    struct buffer *longer = &walk->longer_copy;
    longer->count = 0;
    while (count > 0)
        buffer_append_u64(longer, registers->value[popped.registers[--count]]);
    buffer_append(longer, copy->bytes, copy->range.end - copy->range.start);
    *copy = (struct piece){{copy->range.start - added, copy->range.end}, longer->items};
    return process_replay(process, walk->replayer, &walk->input, &walk->stack);
}

struct error *sample_walk_from(struct sample_walk *walk, uint64_t pc, size_t popped)
{
    static const struct thread no_thread;
    struct space *space = walk->process->space;
    const struct sample_event *sample = walk->sample;
    const uint64_t sp = sample->registers.value[space->arch->sp] + popped;
    const size_t size = sample->stack_size - popped;
    walk->start.pac_mask = snapshot_pac_mask(space->snapshot, &no_thread);
    walk->start.registers = sample->registers;
    walk->start.registers.value[space->arch->pc] = pc;
    walk->start.registers.value[space->arch->sp] = sp;
    walk->copy = (struct piece){{sp, sp + size}, size ? sample->stack + popped : NULL};
    walk->memory = (struct pieces){&walk->copy, 1, 1};
    walk->input = (struct walk_input){space, &walk->start, .memory = &walk->memory};

    const struct stack *stack = &walk->stack;
    TRY(process_replay(walk->process, walk->replayer, &walk->input, &walk->stack));
    if (stack->end == END_READ_FAILED && stack->fault < sp &&
        sp - stack->fault <= MAX_SAVED * sizeof(uint64_t))
        TRY(unwind_from_epilogue(walk));
    const uint64_t missed = stack->fault - sp;
    // A read further up than a stack is long is of a wild address.
    const bool ran_out =
        stack->end == END_READ_FAILED && missed < LARGEST_STACK && missed + sizeof(uint64_t) > size;
    walk->stop = ran_out ? STOP_COPY_RAN_OUT : STOP_NONE;
    return NULL;
}
