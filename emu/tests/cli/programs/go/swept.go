//go:build swept

package main

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// Only a signal can take the thread from this.
//
//go:noinline
func spin(flag *int32) {
	for atomic.LoadInt32(flag) == 0 {
	}
}

// A timer stands in for the runtime's monitor. It comes again in case it was too early.
func getPreempted() {
	var flag, timer int32
	const forThread = 4 // SIGEV_THREAD_ID, in a struct sigevent.
	event := [16]int32{2: int32(syscall.SIGURG), forThread, int32(syscall.Gettid())}
	times := [2]syscall.Timespec{{Sec: 20}, {Nsec: 2e8}}
	go func() { atomic.StoreInt32(&flag, 1) }()
	runtime.AllowPreemption()
	syscall.RawSyscall(syscall.SYS_TIMER_CREATE, 0, uintptr(unsafe.Pointer(&event)),
		uintptr(unsafe.Pointer(&timer)))
	syscall.RawSyscall6(syscall.SYS_TIMER_SETTIME, uintptr(timer), 0,
		uintptr(unsafe.Pointer(&times)), 0, 0, 0)
	spin(&flag)
}

func main() {
	work()
	getPreempted()
	if _, collects := syscall.Getenv("COLLECT"); collects {
		runtime.GC()
	}
}
