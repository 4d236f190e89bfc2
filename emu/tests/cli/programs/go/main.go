// Goes through each way that Go leaves or bends a stack: once, or if it is busy, for a few seconds.
package main

import (
	"runtime"
	"sync/atomic"
	_ "unsafe"
)

// Set it with -ldflags=-X.
var busy string

var (
	sink    int
	garbage []byte
)

// The true clock, from the vDSO.
//
//go:linkname now runtime.nanotime1
func now() int64

// qemu-user shows only the first thread.
func init() { runtime.LockOSThread() }

//go:noinline
func grow(depth int) int {
	var frame [64]int
	frame[depth%len(frame)] = depth
	if depth > 0 {
		return grow(depth-1) + frame[0]
	}
	return inC()
}

// On arm64, Go 1.19 pops this with two instructions.
//
//go:noinline
func largeFrame(index int) int {
	var frame [600]int
	frame[index] = index
	return frame[sink&1] + load(&index)
}

//go:noinline
func load(pointer *int) int { return *pointer }

//go:noinline
func survive(fault func()) {
	defer func() { _ = recover() }()
	fault()
}

// Only a signal can take the thread from this.
//
//go:noinline
func spin(turn *int32) {
	for atomic.StoreInt32(turn, 1); atomic.LoadInt32(turn) == 1; {
	}
}

//go:noinline
func getPreempted() {
	var turn int32
	runtime.GOMAXPROCS(2)
	go func() {
		for atomic.LoadInt32(&turn) == 0 {
		}
		runtime.GOMAXPROCS(1) // It stops the world.
		atomic.StoreInt32(&turn, 2)
	}()
	spin(&turn)
}

//go:noinline
func onNewStack(depth int) {
	done := make(chan int)
	go func() { done <- grow(depth) }()
	sink += <-done
}

//go:noinline
func work() {
	sink += int(now())
	garbage = make([]byte, 33000)
	sink += grow(20) + largeFrame(1)
	onNewStack(8)
	runtime.Gosched()
	survive(func() { sink += load(nil) })
	survive(nil)
}

func main() {
	if busy == "" {
		work()
		getPreempted()
		return
	}
	runtime.UnlockOSThread()
	for round := 0; round < 12000; round++ {
		work()
		for depth := 0; depth < 100; depth++ {
			sink += int(now()) + grow(depth)
			runtime.Gosched()
		}
	}
}
