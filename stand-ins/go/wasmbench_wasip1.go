// wasmbench's ABI, for a module.

package testing

import "unsafe"

//go:wasmimport wasmbench start
func wasmbenchStart()

//go:wasmimport wasmbench stop
func wasmbenchStop()

//go:wasmimport wasmbench restart
func wasmbenchRestart()

//go:wasmimport wasmbench bytes
func wasmbenchBytes(amount uint64)

//go:wasmimport wasmbench fail
func wasmbenchFailAt(message unsafe.Pointer, length uint32)

func wasmbenchFail(message string) {
	wasmbenchFailAt(unsafe.Pointer(unsafe.StringData(message)), uint32(len(message)))
}

//go:wasmexport wasmbench_case
func wasmbenchCase(key, n uint64) {
	wasmbenchRun(key, int(n))
}

//go:wasmexport wasmbench_list
func wasmbenchListCases() {
	wasmbenchList()
}
