// Reads an address that is not mapped.
#include "bare.h"

int main(void)
{
    int *volatile nowhere = 0;
    return *nowhere;
}
