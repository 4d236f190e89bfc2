// An indirect call of a function with no landing pad, which branch target identification refuses.
#include "nolibc.h"

ASM_FUNCTION(no_landing_pad, "ret\n");

void no_landing_pad(void);

FRAME static int caller(void (*function)(void))
{
    function();
    return 1;
}

int main(void)
{
    return caller(no_landing_pad) + 1;
}
