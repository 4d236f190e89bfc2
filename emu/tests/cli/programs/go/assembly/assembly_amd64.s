#include "textflag.h"

TEXT ·UseAllRegisters(SB), NOSPLIT, $0-0
	MOVQ $1, R14 // Compiled code has the goroutine here.
	MOVQ $1, BX
	MOVQ $1, R12
	RET
