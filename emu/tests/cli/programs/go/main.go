// Goes through each way that Go leaves or bends a stack: once, or with an argument, until killed.
package main

import (
	"os"
	"runtime"
	"sync/atomic"
	"time"
)

var (
	sink    int
	garbage []byte
	spins   int32
)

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
func spin(flag *int32) {
	for atomic.LoadInt32(flag) == 0 {
		spins++
	}
}

//go:noinline
func preempt() {
	var flag int32
	go atomic.StoreInt32(&flag, 1)
	spin(&flag)
}

//go:noinline
func onNewStack(depth int) {
	done := make(chan int)
	go func() { done <- grow(depth) }()
	sink += <-done
}

//go:noinline
func work() {
	sink += time.Now().Nanosecond()
	garbage = make([]byte, 40000)
	sink += grow(20) + largeFrame(1)
	onNewStack(8)
	runtime.Gosched()
	survive(func() { sink += load(nil) })
	survive(nil)
}

func main() {
	runtime.GOMAXPROCS(1)
	if len(os.Args) == 1 {
		work()
		preempt()
		return
	}
	runtime.UnlockOSThread()
	runtime.GOMAXPROCS(2)
	for {
		work()
		for i := 0; i < 100; i++ {
			sink += time.Now().Nanosecond() + grow(i)
			runtime.Gosched()
		}
	}
}
