package main

// void call_back(int depth);
// void call_back_from_new_thread(void);
// void wait_in_c(void);
import "C"

var stacksWithC = []func(){nestsCallbacks, startsThreadInC}

func nestsCallbacks() { C.call_back(2) }

func startsThreadInC() { C.call_back_from_new_thread() }

//export calledBack
func calledBack(depth C.int) {
	if depth == 0 {
		park()
	} else if depth > 1 {
		C.call_back(depth - 1)
	}
	parked <- true
	C.wait_in_c()
}
