package main

// int call_back(int depth);
import "C"

import "workload/assembly"

func inC() int { return int(C.call_back(1)) }

//export calledBack
func calledBack(depth C.int) C.int {
	if depth > 0 {
		return C.call_back(depth - 1)
	}
	assembly.UseAllRegisters()
	return C.int(largeFrame(2))
}
