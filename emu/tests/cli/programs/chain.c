// One thread that waits in main > outer > inner.
#include "ready.h"

FRAME void inner(void)
{
    announce_and_wait();
}

FRAME void outer(void)
{
    inner();
}

int main(void)
{
    outer();
}
