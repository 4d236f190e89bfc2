// Goes through each way that Go leaves or bends a stack: for a few seconds, or once.
package main

import (
	"runtime"
	_ "unsafe"
)

var (
	sink    int
	garbage []byte
)

// The true clock, from the vDSO.
//
//go:linkname now runtime.nanotime1
func now() int64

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
