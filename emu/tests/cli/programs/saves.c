// Functions that save registers in several ways, to be read and never run.
long other(long);

long keeps_values(long first, long second, long third)
{
    if (other(first) == 0)
        return second;
    return other(first) * other(second) + other(third) + first;
}

long grows_its_frame(long size)
{
    return other((long)__builtin_alloca(size)) + size;
}

long has_a_large_frame(void)
{
    char bytes[70000];
    return other((long)bytes) + 1;
}

__attribute__((noipa)) long other(long value)
{
    return value;
}
