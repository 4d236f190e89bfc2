// A fault deep in the C library, below a variadic function and the large frames of formatting.
#include "libc.h"

FRAME static int report(const char *text)
{
    char line[100];
    return snprintf(line, sizeof line, "%d %.3f %s", 1, 2.5, text);
}

int main(void)
{
    const char *volatile nowhere = (const char *)8;
    return report(nowhere);
}
