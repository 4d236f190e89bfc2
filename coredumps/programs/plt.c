// Every instruction of a call through a PLT entry that is already bound.
#include "park.h"

FRAME static void bound_call(void)
{
    getppid();
}

int main(void)
{
    bound_call();
    park_threads(bound_call, 20);
}
