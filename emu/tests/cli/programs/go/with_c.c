// go:build cgo

#include "_cgo_export.h"

int call_back(int depth)
{
    // With an array of variable length, the frame is found through a register that Go overwrites.
    volatile char scratch[depth + 1];
    scratch[0] = 1;
    return calledBack(depth) + scratch[0];
}
