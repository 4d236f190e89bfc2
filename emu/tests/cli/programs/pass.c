// A library that only calls back.
void pass(void (*next)(void))
{
    next();
}
