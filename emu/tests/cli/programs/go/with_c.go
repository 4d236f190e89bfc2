package main

// int call_back(int depth);
import "C"

func inC() int { return int(C.call_back(1)) }

//export calledBack
func calledBack(depth C.int) C.int {
	if depth > 0 {
		return C.call_back(depth - 1)
	}
	return C.int(largeFrame(2))
}
