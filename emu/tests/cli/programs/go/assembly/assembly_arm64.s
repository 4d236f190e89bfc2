#include "textflag.h"

TEXT ·UseAllRegisters(SB), NOSPLIT, $0-0
	MOVD $1, R19
	MOVD $1, R20
	RET
