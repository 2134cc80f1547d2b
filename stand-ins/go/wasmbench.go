// This file joins Go's own package in wasmbench's builds. It runs a test program's benchmarks as
// wasmbench's cases, on wasmbench's timer. Because B stays Go's own type, other packages' helpers
// and the compiler's care for B.Loop go on working.

package testing

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"
	_ "unsafe" // For go:linkname.
)

//go:linkname wasmbenchMain main.main
func wasmbenchMain()

// A key has the hash of the whole name, and above it a short hash of each of the name's first
// parts. Those tell which parents to enter. Entering one too many only costs untimed work.
const (
	wasmbenchNameBits   = 33
	wasmbenchParentBits = 10
	wasmbenchParents    = 3
)

// The benchmark that is running, which may be a parent of others.
type wasmbenchFrame struct {
	name     string
	parents  uint64
	depth    int
	repeats  map[string]int
	isWanted bool
	isTiming bool
	loops    int
	hasEnded bool
}

var wasmbench struct {
	benchmarks chan []InternalBenchmark
	frame      *wasmbenchFrame
	isListing  bool
	key        uint64
	// It gets the wanted benchmark, or nil once all have been passed.
	found   chan func(b *B)
	wanted  func(b *B)
	lastLog string
	// Of the first benchmark that failed on the way to the wanted one.
	failure string
}

// Run is reached through the test program's main, after TestMain has done its set-up. That main
// would end the process next, so it must wait here for good.
func (m *M) Run() (code int) {
	_ = flag.CommandLine.Parse(nil)
	wasmbench.benchmarks <- m.benchmarks
	select {}
}

func wasmbenchEach() {
	// A module has one thread. With more, the twin's collector would use other cores for free.
	runtime.GOMAXPROCS(1)
	os.Args = []string{"benchmarks"}
	wasmbench.benchmarks = make(chan []InternalBenchmark)
	go wasmbenchMain()
	wasmbench.frame = &wasmbenchFrame{}
	for _, benchmark := range <-wasmbench.benchmarks {
		new(B).Run(benchmark.Name, benchmark.F)
	}
}

// The parents run once, as under go test, and then wait for good where they offer the benchmark.
func wasmbenchFind(key uint64) {
	if wasmbench.found == nil {
		wasmbench.key, wasmbench.found = key, make(chan func(b *B))
		go func() {
			wasmbenchEach()
			wasmbench.found <- nil
		}()
		wasmbench.wanted = <-wasmbench.found
	}
	if wasmbench.wanted == nil && wasmbench.failure != "" {
		wasmbenchFail(wasmbench.failure)
	} else if wasmbench.wanted == nil {
		wasmbenchFail("wasmbench-skip: this build does not offer it")
	}
}

func wasmbenchRun(key uint64, n int) {
	wasmbenchFind(key)
	wasmbench.frame.measure(wasmbench.wanted, n)
}

func wasmbenchList() {
	wasmbench.isListing = true
	wasmbenchEach()
}

// FNV-1a, cut to its highest bits after one more round of mixing.
func wasmbenchHash(name string, bits int) uint64 {
	hash := uint64(0xcbf29ce484222325)
	for _, part := range []byte(name) {
		hash = (hash ^ uint64(part)) * 0x100000001b3
	}
	return hash * 0x9e3779b97f4a7c15 >> (64 - bits)
}

func (parent *wasmbenchFrame) child(name string) *wasmbenchFrame {
	if parent.repeats == nil {
		parent.repeats = map[string]int{}
	}
	name = rewrite(name)
	parent.repeats[name]++
	if earlier := parent.repeats[name] - 1; earlier > 0 {
		name = fmt.Sprintf("%s#%02d", name, earlier)
	}
	if parent.depth > 0 {
		name = parent.name + "/" + name
	}
	frame := &wasmbenchFrame{name: name, parents: parent.parents, depth: parent.depth + 1}
	if parent.depth < wasmbenchParents {
		frame.parents |= wasmbenchHash(name, wasmbenchParentBits) << (wasmbenchParentBits * parent.depth)
	}
	return frame
}

func (frame *wasmbenchFrame) key() uint64 {
	return frame.parents<<wasmbenchNameBits | wasmbenchHash(frame.name, wasmbenchNameBits)
}

func (frame *wasmbenchFrame) mayLeadTo(key uint64) bool {
	known := uint64(1)<<(wasmbenchParentBits*min(frame.depth, wasmbenchParents)) - 1
	return key>>wasmbenchNameBits&known == frame.parents
}

// Run lists a benchmark, times it, or enters it to find those below it.
func (b *B) Run(name string, f func(b *B)) bool {
	parent := wasmbench.frame
	frame := parent.child(name)
	wasmbench.frame = frame
	defer func() { wasmbench.frame = parent }()
	switch {
	case wasmbench.isListing:
		hasFailed := false
		// One that ends the process is listed untried the next time.
		if !strings.Contains(os.Getenv("WASMBENCH_UNTRIED"), fmt.Sprintf(" %d ", frame.key())) {
			fmt.Printf("\nwasmbench-trying %d\n", frame.key())
			hasFailed = frame.tryOnce(f)
			fmt.Printf("\nwasmbench-tried %d\n", frame.key())
		}
		// A parent that fails becomes a case too, or the loss of its later children would pass.
		if frame.repeats == nil || hasFailed {
			fmt.Printf("\nwasmbench-case %d %s\n", frame.key(), frame.name)
		}
	case frame.key() == wasmbench.key:
		wasmbench.found <- f
		select {}
	case frame.mayLeadTo(wasmbench.key):
		frame.tryOnce(f)
	}
	return true
}

func (frame *wasmbenchFrame) newB(n int) *B {
	// RunParallel sizes its portions of work from the last two.
	b := &B{N: n, parallelism: 1, previousN: n, previousDuration: 100 * time.Microsecond}
	b.name, b.bench, b.extra = frame.name, true, map[string]float64{}
	b.ctx, b.cancelCtx = context.WithCancel(context.Background())
	return b
}

// A benchmark that fails here is still listed, and fails alone when it is run.
func (frame *wasmbenchFrame) tryOnce(f func(b *B)) (hasFailed bool) {
	b, done := frame.newB(1), make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			cause := recover()
			if hasFailed = cause != nil || b.Failed(); hasFailed && wasmbench.failure == "" {
				wasmbench.failure = fmt.Sprint(frame.name, " failed: ", wasmbench.lastLog, cause)
			}
		}()
		defer b.runCleanup(normalPanic)
		f(b)
	}()
	<-done
	return hasFailed
}

func (frame *wasmbenchFrame) measure(f func(b *B), n int) {
	b := frame.newB(n)
	wasmbench.lastLog = ""
	// Fatal and Skip end the goroutine, and only deferred calls run after them.
	defer func() {
		switch cause := recover(); {
		case cause != nil:
			wasmbenchFail(fmt.Sprint("panic: ", cause))
		case b.Failed():
			wasmbenchFail("it failed: " + wasmbench.lastLog)
		case b.extra["ns/op"] > 0:
			wasmbenchFail("wasmbench-skip: it reports a time of its own")
		case b.Skipped():
			wasmbenchFail("wasmbench-skip: it skips itself: " + wasmbench.lastLog)
		}
	}()
	frame.isWanted, frame.isTiming, frame.loops, frame.hasEnded = true, true, 0, false
	b.ResetTimer()
	f(b)
	b.StopTimer()
	if frame.loops > 0 && !frame.hasEnded && !b.Failed() {
		b.Error("it left its loop before Loop was false")
	}
	if b.bytes > 0 {
		wasmbenchBytes(uint64(b.bytes))
	}
	b.runCleanup(normalPanic)
}

// StartTimer starts wasmbench's timer.
func (b *B) StartTimer() {
	if frame := wasmbench.frame; frame.isWanted && !frame.isTiming {
		frame.isTiming, b.timerOn, b.start = true, true, highPrecisionTimeNow()
		wasmbenchStart()
	}
}

// StopTimer stops wasmbench's timer.
func (b *B) StopTimer() {
	if frame := wasmbench.frame; frame.isWanted && frame.isTiming {
		wasmbenchStop()
		frame.isTiming, b.timerOn, b.duration = false, false, b.Elapsed()
	}
}

// ResetTimer discards the time so far. A stopped timer stays stopped.
func (b *B) ResetTimer() {
	if frame := wasmbench.frame; frame.isWanted {
		b.timerOn, b.start, b.duration = frame.isTiming, highPrecisionTimeNow(), 0
		clear(b.extra)
		wasmbenchRestart()
		if !frame.isTiming {
			wasmbenchStop()
		}
	}
}

// Loop is true for each of the operations, and has the timer run only during them.
func (b *B) Loop() bool {
	if frame := wasmbench.frame; frame.loops > 1 {
		frame.loops--
		return true
	}
	return b.beginOrEndLoop()
}

func (b *B) beginOrEndLoop() bool {
	frame := wasmbench.frame
	if frame.loops == 1 {
		b.StopTimer()
		frame.hasEnded = true
		return false
	}
	frame.loops, frame.isTiming = b.N, true
	b.ResetTimer()
	return true
}

func (c *common) log(line string) {
	wasmbench.lastLog = strings.TrimSpace(line)
}
