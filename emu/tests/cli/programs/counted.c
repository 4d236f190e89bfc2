// Executes a known number of instructions: in main, 1 + 100 * 2 + 2. It exits with status 7.
#include "bare.h"

#ifdef __x86_64__
ASSEMBLY_FUNCTION(main, "mov $100, %ecx\n 1: dec %ecx\n jnz 1b\n mov $7, %eax\n ret\n");
#else
ASSEMBLY_FUNCTION(main, "mov w1, #100\n 1: subs w1, w1, #1\n b.ne 1b\n mov w0, #7\n ret\n");
#endif
