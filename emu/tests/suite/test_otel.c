// Whether a stack as otel spells it is held to be the one that we spell. Lines are separated by
// "|".

#include "suite/otel.h"
#include "tests/support/test.h"

struct row {
    const char *name;
    const char *runtime;
    const char *theirs;
    const char *ours;
    bool agrees;
};

// clang-format off
static const struct row rows[] = {
    {"Python's shim is no frame", "python", "f+1 in a.py:2|<interpreter trampoline>+0 in <shim>:1|p+0x1",
     "f+1 in a.py:2|p+0x1", true},
    {"but its leaf's line counts", "python", "f+1 in a.py:2|p+0x1", "f+2 in a.py:3|p+0x1", false},
    {"a frame may be on either side of a native one", "php", "p+0x1|f+1 in a.php:2|p+0x2",
     "f+1 in a.php:2|p+0x1|p+0x2", true},
    {"but no native one may differ", "php", "f+1 in a.php:2|p+0x1", "f+1 in a.php:2|p+0x2", false},
    {"or be missing", "php", "f+1 in a.php:2|p+0x1|p+0x2", "f+1 in a.php:2|p+0x1", false},
    {"PHP's leaf may have an older line", "php", "f+1 in a.php:2|g+1 in a.php:9",
     "sleep+0 in :0|f+3 in a.php:4|g+1 in a.php:9", true},
    {"but not its caller", "php", "f+1 in a.php:2|g+1 in a.php:9", "f+1 in a.php:2|g+2 in a.php:10", false},
    {"nor may it have another name", "php", "f+1 in a.php:2", "fg+1 in a.php:2", false},
    {"and we may have no more frames", "php", "f+1 in a.php:2", "f+1 in a.php:2|g+1 in a.php:9", false},
    {"Perl has no evals", "perl", "main::f+0 in a.pl:3|<top-level>+0 in a.pl:9",
     "(eval)+0 in a.pl:4|main::f+0 in a.pl:2|<top-level>+0 in a.pl:9", true},
    {"Ruby may lack classes, blocks and frames", "ruby", "each+0 in <cfunc>:0|Object#f+0 in a.rb:3|g+0 in a.rb:7",
     "block in Object#f+0 in a.rb:4|Range#each+0 in <cfunc>:0|Object#f+0 in a.rb:3|A.g+0 in a.rb:7|<main>+0 in a.rb:9", true},
    {"but we may lack none", "ruby", "f+0 in a.rb:3|g+0 in a.rb:7", "Object#f+0 in a.rb:3", false},
    {"stubs are not compared", "hotspot", "void A.f()+1 in A.java:2|StubRoutines (1) [call_stub]+0 in :0|j+0x1",
     "void A.f()+1 in A.java:2|StubRoutines (1)+0 in :0|?+0x7f00|j+0x1", true},
};
// clang-format on

static struct strings lines_of(const char *text)
{
    struct strings lines = {0};
    OWNED(heap) char *copy = copy_text(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "|"));)
        vector_push(&lines, copy_text(line));
    return lines;
}

static void agrees_as_expected(void **state)
{
    const struct row *row = *state;
    OWNED(strings) struct strings theirs = lines_of(row->theirs);
    OWNED(strings) struct strings ours = lines_of(row->ours);
    assert_int_equal(otel_agrees(row->runtime, &theirs, &ours), row->agrees);
}

int main(void)
{
    return run_table(rows, agrees_as_expected);
}
