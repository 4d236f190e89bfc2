// Parks a thread at the end of each kind of Go stack, and then dies on the system stack. The runtime
// prints every goroutine's traceback first.
package main

import (
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

// How to die: "overflow" or "memory"; else it waits for a signal. Set it with -ldflags=-X.
var end string

var (
	sink    int
	hoard   []byte
	silence [2]int // A pipe that nothing is written to.
	parked  = make(chan bool)
)

// A goroutine in a system call stays on its thread.
//
//go:noinline
func park() {
	parked <- true
	for {
		syscall.Read(silence[0], make([]byte, 1))
	}
}

type tree[T any] struct{ leaf T }

//go:noinline
func (t *tree[T]) descend(depth int, then func()) {
	if depth > 0 {
		t.descend(depth-1, then)
	}
	then()
}

func inlined() { größe(3) }

//go:noinline
func größe(index int) {
	var large [9000]int
	large[index] = index
	park()
	sink = large[sink]
}

func calls() {
	new(tree[string]).descend(2, func() { inlined() })
}

// It has no frame, so on arm64 its caller is only in the link register.
//
//go:noinline
func load(pointer *int) int { return *pointer }

func faultsInLeaf() {
	defer park()
	sink = load(nil)
}

//go:noinline
func callsNil(function func()) {
	defer park()
	function()
}

//go:noinline
func overflow(depth int) int {
	var frame [12000]int
	frame[depth] = depth
	return overflow(depth+1) + frame[sink]
}

//go:noinline
func exhaustMemory() {
	limit := syscall.Rlimit{Cur: 1 << 20, Max: 1 << 20}
	syscall.Setrlimit(syscall.RLIMIT_AS, &limit)
	hoard = make([]byte, 1<<30)
}

func main() {
	debug.SetTraceback("system")
	debug.SetGCPercent(-1)
	debug.SetMaxStack(1 << 19)
	runtime.GOMAXPROCS(1)
	syscall.Pipe(silence[:])
	for _, stack := range append(stacksWithC, calls, faultsInLeaf, func() { callsNil(nil) }) {
		go stack()
		<-parked
	}
	// With one processor, the last of them is in its system call once this runs again.
	time.Sleep(200 * time.Millisecond)

	if end == "" {
		syscall.Write(1, []byte("ready\n"))
		time.Sleep(time.Hour)
	}
	debug.SetTraceback("crash")
	if end == "overflow" {
		overflow(0)
	}
	exhaustMemory()
}
