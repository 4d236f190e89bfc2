// How a case is read and judged, as docs/cases.md has it. Each row changes
// testdata/arm64/signal.json, whose seven frames gdb vouches for.

#include "tests/support/test.h"

#include "suite/run.h"

#define F0 "'signal+0x4001dc',"
#define F1 "'signal+0x4001f7',"
#define F2 "'linux-vdso.1.so+0x7bb',"
#define F3 "'signal+0x400238',"
#define F4 "'signal+0x40024b',"
#define F5 "'signal+0x400187',"
#define F6 "'signal+0x4001a7'"
#define WRONG "'signal+0x400001',"
#define THREAD(lwp, frames) "{'lwp':" #lwp ",'frames':[" frames "]}"
#define FRAMES(frames) "'threads':[" THREAD(481, frames) "]"
#define ALL F0 F1 F2 F3 F4 F5 F6
#define ABORT(name) "'<unwinding aborted due to error " name ">'"
#define ZEROS "0000000000000000000000000000000000000000000000000000000000000000"
#define NO_CORE "'coredump-ref':'" ZEROS "',"

static const struct row {
    const char *name;
    const char *members; // In JSON with single quotes. They replace the case's own.
    enum verdict verdict;
    // For a failure, each diff as "LWP@FIRST:" and its lines' marks and indices. Otherwise a part
    // of the last remark.
    const char *report;
} rows[] = {
    {"the right frames pass", FRAMES(ALL), VERDICT_PASSED},
    {"hex may be in upper case", FRAMES("'signal+0X4001DC'," F1 F2 F3 F4 F5 F6), VERDICT_PASSED},
    {"unknown keys are allowed", "'notes':['a'],'module':'b'", VERDICT_PASSED},
    {"an empty or null key is absent", "'skip':'','runtimes':null", VERDICT_PASSED},

    {"a wrong frame is shown between two on each side", FRAMES(F0 F1 F2 WRONG F4 F5 F6),
     VERDICT_FAILED, "481@3: 1 2-3+3 4 5"},
    {"a frame too few is only added", FRAMES(F0 F2 F3 F4 F5 F6), VERDICT_FAILED, "481@1: 0+1 2 3"},
    {"a frame too many is only removed", FRAMES(WRONG ALL), VERDICT_FAILED, "481@0:-0 0 1"},
    {"a repeated frame is not counted at both ends", FRAMES(F0 F1 F1 F2 F3 F4 F5 F6),
     VERDICT_FAILED, "481@2: 0 1-2 2 3"},
    {"a right start is not a right stack", FRAMES(F0 F1 F2 F3 F4 "'signal+0x400187'"),
     VERDICT_FAILED, "481@6: 4 5+6"},
    {"a complete stack is not one that stops", FRAMES(ALL "," ABORT("native_pc_read")),
     VERDICT_FAILED, "481@7: 5 6-7"},
    {"a module's name keeps its case", FRAMES("'Signal+0x4001dc'," F1 F2 F3 F4 F5 F6),
     VERDICT_FAILED, "481@0:-0+0 1 2"},
    {"a thread that the case lacks fails", "'threads':[]", VERDICT_FAILED, "481@0:+0+1+2+3+4+5+6"},
    {"a thread that the core lacks fails, even with no frames",
     "'threads':[" THREAD(481, ALL) "," THREAD(9, ) "]", VERDICT_FAILED, "9@0:"},
    {"a thread that is listed twice fails", "'threads':[" THREAD(481, ALL) "," THREAD(481, F6) "]",
     VERDICT_FAILED, "481@0:-0"},
    {"a fault that is never read fails", "'fault-addresses':['16']", VERDICT_FAILED, ""},

    {"a skipped case needs no blobs and no threads", NO_CORE "'skip':'later','threads':null",
     VERDICT_SKIPPED, "later"},
    {"a runtime of otel's is skipped", NO_CORE "'runtimes':['python','beam']", VERDICT_SKIPPED,
     "beam"},
    {"a source file can name that runtime", NO_CORE FRAMES("'f+1 in a.erl:2'"), VERDICT_SKIPPED,
     "beam"},
    {"one file of Python makes the case run", NO_CORE FRAMES("'f+1 in a.erl:2','g+0 in b.py:1'"),
     VERDICT_BROKEN, "is missing"},
    {"listed runtimes outweigh source files",
     NO_CORE "'runtimes':['go']," FRAMES("'f+1 in a.pm:2'"), VERDICT_BROKEN, "is missing"},

    {"a missing blob is no skip", NO_CORE FRAMES(ALL), VERDICT_BROKEN, "blob " ZEROS " is missing"},
    {"threads are required", "'threads':null", VERDICT_BROKEN, "\"threads\" is missing"},
    {"a ref has 64 digits", "'coredump-ref':'abc'", VERDICT_BROKEN, "64 hex digits"},
    {"an lwp has 32 bits", "'threads':[" THREAD(4294967777, ALL) "]", VERDICT_BROKEN,
     "threads[0]: \"lwp\" is out of range"},
    {"a frame is a string", FRAMES(F0 "7"), VERDICT_BROKEN, "threads[0]: frames[1]: must be a"},
    {"a module has a path", "'modules':[{'ref':'" ZEROS "'}]", VERDICT_BROKEN,
     "modules[0]: \"local-path\" is missing"},
    {"a fault address is a number in a string", "'fault-addresses':['0x1g']", VERDICT_BROKEN,
     "fault-addresses[0]"},

    {"a list's key is nearly right", "'Fault_addresses':[]", VERDICT_BROKEN,
     "did you mean \"fault-addresses\""},
    {"a list's key lacks a letter", "'runtime':['go']", VERDICT_BROKEN,
     "did you mean \"runtimes\""},
    {"a list is inside a thread", "'threads':[{'lwp':481,'fault-addresses':[]}]", VERDICT_BROKEN,
     "beside \"threads\""},
    {"a runtime's name is misspelt", "'runtimes':['pyhton']", VERDICT_BROKEN, "\"pyhton\""},
    {"an error's name is misspelt", FRAMES(F0 ABORT("read_faild")), VERDICT_BROKEN,
     "frames[1]: no error is named \"read_faild\""},
};

static void write_case(const char *members)
{
    OWNED(heap) char *text = format("{%s}", members);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    OWNED(json) json_t *json = json_load_file(SOURCE_DIR "/testdata/arm64/signal.json", 0, NULL);
    assert_int_equal(json_object_update_new(json, json_loads(text, 0, NULL)), 0);
    assert_int_equal(json_dump_file(json, "case.json", 0), 0);
}

static char *outline(const struct diffs *diffs)
{
    struct buffer text = {0};
    buffer_print(&text, "%s", "");
    vector_each(diff, diffs) {
        buffer_print(&text, "%u@%zu:", diff->lwp, diff->first_difference);
        vector_each(line, &diff->lines)
            buffer_print(&text, "%c%zu", line->mark, line->index);
    }
    return (char *)text.items;
}

static void gets_its_verdict(void **state)
{
    const struct row *row = *state;
    write_case(row->members);
    const struct run_options options = {.input.store.directory = SOURCE_DIR "/coredumps/store"};
    OWNED(run) struct run run = {0};
    run_case("case.json", &options, &run);
    assert_int_equal(run.verdict, row->verdict);
    assert_text(outline(&run.diffs), row->verdict == VERDICT_FAILED ? row->report : "");
    if (row->verdict == VERDICT_SKIPPED || row->verdict == VERDICT_BROKEN)
        assert_non_null(strstr(*vector_last(&run.remarks), row->report));
}

int main(void)
{
    void *scratch = NULL;
    if (enter_scratch_directory(&scratch) != 0)
        return 1;
    const int failures = run_table(rows, gets_its_verdict);
    return failures + leave_scratch_directory(&scratch);
}
