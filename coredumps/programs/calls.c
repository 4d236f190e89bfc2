// A fault in a function that the C library calls back. Recipes link it in many ways, so its
// functions are global: they keep their names where only the dynamic symbols are left.
#include "libc.h"

FRAME int compare(const void *left, const void *right)
{
    fault();
    return *(const int *)left - *(const int *)right;
}

FRAME int sort(int first)
{
    int numbers[] = {first, 5, 3, 8, 1};
    qsort(numbers, 5, sizeof *numbers, compare);
    return numbers[0];
}

int main(void)
{
    return sort(7);
}
