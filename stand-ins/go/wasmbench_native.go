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
__attribute__((weak)) void wasmbench_fail(const char *, size_t);
*/
import "C"

func wasmbenchStart()              { C.wasmbench_start() }
func wasmbenchStop()               { C.wasmbench_stop() }
func wasmbenchRestart()            { C.wasmbench_restart() }
func wasmbenchBytes(amount uint64) { C.wasmbench_bytes(C.uint64_t(amount)) }
func wasmbenchFail(message string) { C.wasmbench_fail(C.CString(message), C.size_t(len(message))) }

//export wasmbench_case
func wasmbench_case(key, n C.uint64_t) {
	wasmbenchRun(uint64(key), int(n))
}

//export wasmbench_list
func wasmbench_list() {
	wasmbench.isListing = true
	wasmbenchEach()
}
