// Our own unwinder, given nothing but what the protocol gives anyone's.

#include "adapter/shipped/remote_engine.h"
#include "adapter/shipped/server.h"
#include "replay/replay.h"
#include "table/ends.h"

struct own {
    struct served served;
    struct remote_opener remote; // At level 2.
    struct replay_options options;
    struct replayer
        *replayers[ARCH_COUNT]; // At level 1 they keep their tables for the next process.
    struct loader *loader;
    struct stack stack;
};

// As in a profile, no read starts below the stack pointer, which is where the bytes that come with
// `unwind` start. A window on the heap would be kept whole by a saved case.
static struct error *open_level_1(struct served *served)
{
    ((struct own *)served)->options =
        (struct replay_options){.is_profile = true, .has_windows_on_stack_only = true};
    return NULL;
}

static struct error *open_level_2(struct served *served)
{
    struct own *own = (struct own *)served;
    own->remote = remote_opener_of(server_channel(served->server));
    own->options.engine.opener = &own->remote.opener;
    return NULL;
}

static struct error *enter(struct served *served)
{
    struct own *own = (struct own *)served;
    const struct arch *arch = served->space->arch;
    struct replayer **replayer = &own->replayers[arch->id];
    // Instruction counts depend a little on what the maps have held, so level 2 starts afresh.
    if (own->options.engine.opener)
        replayer_free(TAKE(*replayer));
    if (!*replayer)
        TRY(replayer_for_arch(arch, &own->options, replayer));
    return loader_new(replayer_tables(*replayer), served->space, served->wants_runtime_frames,
                      &own->loader);
}

static void leave(struct served *served)
{
    loader_free(TAKE(((struct own *)served)->loader));
}

static struct error *unwind(struct served *served, const struct thread *thread, struct answer *out)
{
    struct own *own = (struct own *)served;
    const struct start_state start = thread_start(served->space->snapshot, thread);
    TRY(replay_from(own->replayers[served->space->arch->id], own->loader, &start, NULL,
                    &own->stack));
    answer_add_stack(out, &own->stack);
    answer_end(out, end_name(own->stack.end));
    return NULL;
}

static void close_own(struct served *served)
{
    struct own *own = (struct own *)served;
    for (size_t i = 0; i < ARCH_COUNT; i++)
        replayer_free(own->replayers[i]);
    stack_cleanup(&own->stack);
}

#define AT_BOTH_LEVELS                                                                          \
    .name = "corewind", .size = sizeof(struct own), .has_runtime_frames = true, .enter = enter, \
    .leave = leave, .unwind = unwind, .close = close_own

static const struct shipped_adapter level_2 = {AT_BOTH_LEVELS, .open = open_level_2};
const struct shipped_adapter corewind_adapter = {AT_BOTH_LEVELS, .open = open_level_1,
                                                 .at_level_2 = &level_2};
