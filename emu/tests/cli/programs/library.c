// A shared library that waits in library_entry > library_private. Only .symtab names the latter.
#include "ready.h"

// The linker puts this after the unwind data. Without it, that data would share a page of the file
// with the relocated data, and so be in every core.
__attribute__((used, section(".gcc_except_table"))) static const char padding[1 << 17] = {1};

FRAME static void library_private(void)
{
    announce_and_wait();
}

FRAME void library_entry(void)
{
    library_private();
}
