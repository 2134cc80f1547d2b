//go:build !wasip1

// wasmbench's ABI, for a twin.

package testing

/*
#include <stddef.h>
#include <stdint.h>

// They are weak because cgo tries to link them, and wasmbench supplies them only at run time.
__attribute__((weak)) void wasmbench_start(void);
__attribute__((weak)) void wasmbench_stop(void);
__attribute__((weak)) void wasmbench_restart(void);
__attribute__((weak)) void wasmbench_bytes(uint64_t);
__attribute__((weak)) void wasmbench_elapsed(uint64_t);
__attribute__((weak)) void wasmbench_fail(const char *, size_t);
*/
import "C"

import (
	"fmt"
	"runtime"
	"time"
)

// The goroutine that C calls is locked to its thread, so handing over to another one would switch
// threads. A benchmark with goroutines therefore runs apart from it, and reports afterwards.
type wasmbenchReport struct {
	since   time.Time
	elapsed time.Duration
	bytes   uint64
	failure string
}

var (
	wasmbenchApart         *wasmbenchReport
	wasmbenchHasGoroutines bool
)

func wasmbenchStart() {
	if wasmbenchApart == nil {
		C.wasmbench_start()
		return
	}
	wasmbenchApart.since = time.Now()
}

func wasmbenchStop() {
	if wasmbenchApart == nil {
		C.wasmbench_stop()
		return
	}
	wasmbenchApart.elapsed += time.Since(wasmbenchApart.since)
}

func wasmbenchRestart() {
	if wasmbenchApart == nil {
		C.wasmbench_restart()
		return
	}
	wasmbenchApart.elapsed, wasmbenchApart.since = 0, time.Now()
}

func wasmbenchBytes(amount uint64) {
	if wasmbenchApart == nil {
		C.wasmbench_bytes(C.uint64_t(amount))
		return
	}
	wasmbenchApart.bytes = amount
}

func wasmbenchFail(message string) {
	if wasmbenchApart == nil {
		C.wasmbench_fail(C.CString(message), C.size_t(len(message)))
		return
	}
	wasmbenchApart.failure = message
}

// Goroutines are numbered in the order of their birth.
func wasmbenchNewGoroutine() (number uint64) {
	head := make(chan []byte)
	go func() {
		buffer := make([]byte, 40)
		head <- buffer[:runtime.Stack(buffer, false)]
	}()
	_, _ = fmt.Sscanf(string(<-head), "goroutine %d", &number)
	return number
}

// It shows whether the benchmark starts goroutines, or its parents have left some.
func wasmbenchFirstRun(key uint64, n int) {
	const waitingForGood = 2
	before := runtime.NumGoroutine()
	wasmbenchFind(key)
	hasHelpers := runtime.NumGoroutine() > before+waitingForGood
	// The first collection starts goroutines of its own.
	runtime.GC()
	first := wasmbenchNewGoroutine()
	wasmbenchRun(key, n)
	wasmbenchHasGoroutines = hasHelpers || wasmbenchNewGoroutine() > first+1
}

func wasmbenchRunApart(key uint64, n int) {
	report, done := &wasmbenchReport{}, make(chan struct{})
	C.wasmbench_restart()
	wasmbenchApart = report
	go func() {
		defer close(done)
		wasmbenchRun(key, n)
	}()
	<-done
	wasmbenchApart = nil
	if report.failure != "" {
		wasmbenchFail(report.failure)
	}
	C.wasmbench_elapsed(C.uint64_t(report.elapsed))
	if report.bytes > 0 {
		wasmbenchBytes(report.bytes)
	}
}

//export wasmbench_case
func wasmbench_case(key, n C.uint64_t) {
	switch {
	case wasmbench.found == nil:
		wasmbenchFirstRun(uint64(key), int(n))
	case wasmbenchHasGoroutines:
		wasmbenchRunApart(uint64(key), int(n))
	default:
		wasmbenchRun(uint64(key), int(n))
	}
}

//export wasmbench_list
func wasmbench_list() {
	wasmbenchList()
}
