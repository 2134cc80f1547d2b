;; What is merged into a module, so that it times its own calls and takes orders through WASI.
;; `mod.rs` fills in each word that starts with `@`.
;;
;; WASI passes everything through the guest's memory. So its first bytes are borrowed for each such
;; call, and are put back before the guest runs again.
(module
  (import "@wasi" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
  (import "@wasi" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (import "@wasi" "fd_close" (func $fd_close (param i32) (result i32)))
  (import "@wasi" "clock_time_get" (func $clock_time_get (param i32 i64 i32) (result i32)))
  (import "@wasi" "proc_exit" (func $proc_exit (param i32)))
  (import "case" "memory" (memory 1))
  @imports

  (global $input_left (mut i64) (i64.const @input_bytes))

  ;; Talking to the worker.

  (func $store_hex (param $at i32) (param $value i64) (local $place i32) (local $digit i32)
    (local.set $place (i32.const 16))
    (loop $next
      (local.set $place (i32.sub (local.get $place) (i32.const 1)))
      (local.set $digit (i32.and (i32.wrap_i64 (local.get $value)) (i32.const 15)))
      (i32.store8 (i32.add (local.get $at) (local.get $place))
        (i32.add (local.get $digit)
          (select (i32.const 48) (i32.const 87) (i32.lt_u (local.get $digit) (i32.const 10)))))
      (local.set $value (i64.shr_u (local.get $value) (i64.const 4)))
      (br_if $next (local.get $place))))

  ;; Reads standard input, or writes standard error, in full. It ends the process if the worker is
  ;; gone. The bytes may lie where the vector usually does, which then goes behind them.
  (func $transfer (param $fd i32) (param $at i32) (param $length i32)
    (local $vector i32) (local $first i64) (local $second i64) (local $error i32) (local $done i32)
    (if (i32.lt_u (local.get $at) (i32.const 16)) (then
      (local.set $vector
        (i32.and (i32.add (i32.add (local.get $at) (local.get $length)) (i32.const 7)) (i32.const -8)))))
    (local.set $first (i64.load (local.get $vector)))
    (local.set $second (i64.load offset=8 (local.get $vector)))
    (loop $next (if (local.get $length) (then
      (i32.store (local.get $vector) (local.get $at))
      (i32.store offset=4 (local.get $vector) (local.get $length))
      (local.set $done (i32.add (local.get $vector) (i32.const 8)))
      (local.set $error (if (result i32) (local.get $fd)
        (then (call $fd_write (local.get $fd) (local.get $vector) (i32.const 1) (local.get $done)))
        (else (call $fd_read (local.get $fd) (local.get $vector) (i32.const 1) (local.get $done)))))
      (local.set $done (i32.load (local.get $done)))
      (if (i32.or (local.get $error) (i32.eqz (local.get $done))) (then (call $proc_exit (i32.const 0))))
      (local.set $at (i32.add (local.get $at) (local.get $done)))
      (local.set $length (i32.sub (local.get $length) (local.get $done)))
      (br $next))))
    (i64.store (local.get $vector) (local.get $first))
    (i64.store offset=8 (local.get $vector) (local.get $second)))

  (func $signal (param $kind i32) (param $one i64) (param $other i64) (local i64 i64 i64 i64 i64 i64)
    (local.set 3 (i64.load (i32.const 16))) (local.set 4 (i64.load (i32.const 24)))
    (local.set 5 (i64.load (i32.const 32))) (local.set 6 (i64.load (i32.const 40)))
    (local.set 7 (i64.load (i32.const 48))) (local.set 8 (i64.load (i32.const 56)))
    (i64.store (i32.const 16) (i64.const @mark))
    (i32.store8 (i32.const 24) (local.get $kind))
    (call $store_hex (i32.const 25) (local.get $one))
    (call $store_hex (i32.const 41) (local.get $other))
    (i32.store8 (i32.const 57) (i32.const 10))
    (call $transfer (i32.const 2) (i32.const 16) (i32.const 42))
    (i64.store (i32.const 16) (local.get 3)) (i64.store (i32.const 24) (local.get 4))
    (i64.store (i32.const 32) (local.get 5)) (i64.store (i32.const 40) (local.get 6))
    (i64.store (i32.const 48) (local.get 7)) (i64.store (i32.const 56) (local.get 8)))

  (func $tell (param $kind i32) (param $value i32)
    (call $signal (local.get $kind) (i64.extend_i32_u (local.get $value)) (i64.const 0)))

  (func $receive (result i64) (local $borrowed i64)
    (local.set $borrowed (i64.load (i32.const 16)))
    (call $transfer (i32.const 0) (i32.const 16) (i32.const 8))
    (i64.load (i32.const 16))
    (i64.store (i32.const 16) (local.get $borrowed)))

  ;; The timer, which follows `worker/timer.rs`.

  ;; 0 outside a call, 1 in a call, 2 in a call that is timed from `bench.start`, 3 in many calls.
  (global $bracket (mut i32) (i32.const 0))
  (global $is_running (mut i32) (i32.const 0))
  (global $was_controlled (mut i32) (i32.const 0))
  (global $since_ns (mut i64) (i64.const 0))
  (global $call_ns (mut i64) (i64.const 0))
  (global $total_ns (mut i64) (i64.const 0))
  (global $stretches (mut i64) (i64.const 0))

  (func $clock (param $id i32) (result i64) (local $borrowed i64)
    (local.set $borrowed (i64.load (i32.const 16)))
    (if (call $clock_time_get (local.get $id) (i64.const 1) (i32.const 16))
      (then (call $tell (i32.const @NoClock) (i32.const 0))))
    (i64.load (i32.const 16))
    (i64.store (i32.const 16) (local.get $borrowed)))

  (func $resume
    (global.set $is_running (i32.const 1))
    (global.set $since_ns (call $clock (i32.const 1))))

  (func $pause
    (if (global.get $is_running) (then
      (global.set $call_ns
        (i64.add (i64.sub (call $clock (i32.const 1)) (global.get $since_ns)) (global.get $call_ns)))
      (global.set $stretches (i64.add (global.get $stretches) (i64.const 1)))
      (global.set $is_running (i32.const 0)))))

  (func $open (param $bracket i32)
    (global.set $bracket (local.get $bracket))
    (global.set $call_ns (i64.const 0))
    (if (i32.ne (local.get $bracket) (i32.const 2)) (then (call $resume))))

  (func $begin (call $open (i32.const @bracket)))

  (func $end
    (call $pause)
    (global.set $bracket (i32.const 0))
    (global.set $total_ns (i64.add (global.get $total_ns) (global.get $call_ns)))
    (global.set $call_ns (i64.const 0)))

  ;; Whether the guest's use of the timer has an effect just now.
  (func $controls (result i32)
    (if (global.get $bracket) (then (global.set $was_controlled (i32.const 1))))
    (i32.lt_u (i32.sub (global.get $bracket) (i32.const 1)) (i32.const 2)))

  ;; `$control` is its place in `Control::IMPORTS`.
  (func $switch (param $control i32) (param $on i32)
    (if (call $controls) (then
      (if (i32.eq (global.get $is_running) (local.get $on))
        (then (call $tell (i32.const @Misused) (local.get $control))))
      (if (local.get $on) (then (call $resume)) (else (call $pause))))))

  ;; What the guest imports.

  (func (export "wasmbench.start") (call $switch (i32.const 0) (i32.const 1)))
  (func (export "wasmbench.stop") (call $switch (i32.const 1) (i32.const 0)))
  (func (export "wasmbench.restart")
    (if (call $controls) (then (global.set $call_ns (i64.const 0)) (call $resume))))
  (func (export "bench.start")
    (if (i32.eq (global.get $bracket) (i32.const 2)) (then (call $switch (i32.const 3) (i32.const 1)))))
  (func (export "bench.end")
    (if (i32.eq (global.get $bracket) (i32.const 2)) (then (call $switch (i32.const 4) (i32.const 0)))))
  (func (export "wasmbench.elapsed") (param $ns i64)
    (if (call $controls) (then (call $pause) (global.set $call_ns (local.get $ns)))))

  ;; WASI cannot unwind, so later calls are made on top of the guest's frames.
  (func (export "wasmbench.suspend") (call $finish) (call $serve))

  (func (export "wasmbench.fail") (param $at i32) (param $length i32)
    (call $transfer (i32.const 2) (local.get $at) (local.get $length))
    (call $tell (i32.const @Failed) (local.get $length))
    (call $wait_for_the_end))

  (func (export "stubbed") (param $import i32)
    (call $tell (i32.const @Stubbed) (local.get $import))
    (call $wait_for_the_end))

  (func (export "env.seed") (result f64) (f64.const 1))
  (func (export "env.Date.now") (result f64)
    (f64.convert_i64_u (i64.div_u (call $clock (i32.const 0)) (i64.const 1000000))))
  (func (export "env.performance.now") (result f64)
    (f64.div (f64.convert_i64_u (call $clock (i32.const 1))) (f64.const 1e6)))

  (func (export "wasi.proc_exit") (param $code i32)
    (call $end)
    (call $tell (i32.const @Exited) (local.get $code))
    (call $finish)
    (call $wait_for_the_end))

  (func (export "wasi.fd_close") (param $fd i32) (result i32)
    (if (result i32) (i32.and (local.get $fd) (i32.const -3))
      (then (call $fd_close (local.get $fd)))
      (else (i32.const 0))))

  ;; Standard input carries the orders, so the guest's own is sent only when it asks.
  (func (export "wasi.fd_read")
    (param $fd i32) (param $vectors i32) (param $count i32) (param $result i32) (result i32)
    (local $at i32) (local $length i32) (local $total i32) (local $was_running i32)
    (if (local.get $fd) (then (return
      (call $fd_read (local.get $fd) (local.get $vectors) (local.get $count) (local.get $result)))))
    (loop $next (if (local.get $count) (then
      (local.set $at (i32.load (local.get $vectors)))
      (local.set $length (i32.load offset=4 (local.get $vectors)))
      (if (i64.gt_u (i64.extend_i32_u (local.get $length)) (global.get $input_left))
        (then (local.set $length (i32.wrap_i64 (global.get $input_left)))))
      (if (local.get $length) (then
        (local.set $was_running (global.get $is_running))
        (call $pause)
        (call $tell (i32.const @WantsInput) (local.get $length))
        (drop (call $receive))
        (if (local.get $was_running) (then (call $resume)))
        (call $transfer (i32.const 0) (local.get $at) (local.get $length))))
      (global.set $input_left (i64.sub (global.get $input_left) (i64.extend_i32_u (local.get $length))))
      (local.set $total (i32.add (local.get $total) (local.get $length)))
      (local.set $vectors (i32.add (local.get $vectors) (i32.const 8)))
      (local.set $count (i32.sub (local.get $count) (i32.const 1)))
      (br $next))))
    (i32.store (local.get $result) (local.get $total))
    (i32.const 0))

  ;; Orders.

  ;; The process stays, so that its memory can be read.
  (func $wait_for_the_end (loop $again (drop (call $receive)) (br $again)))

  (func $finish
    (call $signal (i32.const @State)
      (i64.extend_i32_u (memory.size)) (i64.extend_i32_u (global.get $was_controlled)))
    (call $signal (i32.const @Done) (global.get $total_ns) (global.get $stretches))
    (global.set $total_ns (i64.const 0))
    (global.set $stretches (i64.const 0)))

  (func $serve (local $order i64) (local $kind i32) (local $count i32)
    (loop $next
      (local.set $order (call $receive))
      (local.set $kind (i32.wrap_i64 (local.get $order)))
      (local.set $count (i32.wrap_i64 (i64.shr_u (local.get $order) (i64.const 32))))
      (if (i32.eq (local.get $kind) (i32.const @Load)) (then @load))
      (if (i32.eq (local.get $kind) (i32.const @Call)) (then @call))
      (if (i32.eq (local.get $kind) (i32.const @Together)) (then @together))
      (if (i32.eq (local.get $kind) (i32.const @Singly)) (then @singly))
      (call $finish)
      (br $next)))

  (func (export "_start") (call $tell (i32.const @Ready) (i32.const 0)) (call $serve))

  @definitions)
