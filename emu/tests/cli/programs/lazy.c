// main > library_entry > call_back, each call through a PLT, with the loader but no C library.
// With -DLIBRARY, this is the library.
void library_entry(void);
void call_back(void);

#ifdef LIBRARY
void library_entry(void)
{
    call_back();
}
#else
#include "bare.h"

FRAME void call_back(void)
{
}

int main(void)
{
    library_entry();
    return 7;
}
#endif
