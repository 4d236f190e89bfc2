// Every instruction from a first call through the PLT into the loader's resolver. No thread gets
// far enough to bind the symbol for the next.
#include "park.h"

FRAME static void first_call(void)
{
    getppid();
}

int main(void)
{
    park_threads(first_call, 56);
}
