;; The host that a module is linked with, so that it times its own calls and takes orders through
;; WASI. `self_timing.rs` fills in each word that starts with `@`.
;;
;; WASI passes everything through the guest's memory. So its first bytes are borrowed for each such
;; call, and are put back before the guest runs again.
(module
  (import "@wasi" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
  (import "@wasi" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (import "@wasi" "fd_close" (func $fd_close (param i32) (result i32)))
  (import "@wasi" "clock_time_get" (func $clock_time_get (param i32 i64 i32) (result i32)))
  (import "@wasi" "proc_exit" (func $proc_exit (param i32)))
  (import "@driver" "attach" (func $attach (param i32)))
  (import "@driver" "initialize" (func $initialize))
  (import "@driver" "set_up" (func $set_up))
  (import "@driver" "before" (func $before))
  (import "@driver" "perform" (func $perform (param i32)))
  (import "@driver" "after" (func $after))
  (import "@driver" "repeat" (func $repeat (param i32 i32 i32)))
  (import "@driver" "left" (global $left (mut i32)))
  @parts

  (global $input_left (mut i64) (i64.const @input_bytes))
  (global $is_counting (mut i32) (i32.const 0))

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

  (func $signal (param $kind i32) (param i64 i64 i64) (local i64 i64 i64 i64 i64 i64 i64 i64)
    (local.set 4 (i64.load (i32.const 16))) (local.set 5 (i64.load (i32.const 24)))
    (local.set 6 (i64.load (i32.const 32))) (local.set 7 (i64.load (i32.const 40)))
    (local.set 8 (i64.load (i32.const 48))) (local.set 9 (i64.load (i32.const 56)))
    (local.set 10 (i64.load (i32.const 64))) (local.set 11 (i64.load (i32.const 72)))
    (i64.store (i32.const 16) (i64.const @mark))
    (i32.store8 (i32.const 24) (local.get $kind))
    (call $store_hex (i32.const 25) (local.get 1))
    (call $store_hex (i32.const 41) (local.get 2))
    (call $store_hex (i32.const 57) (local.get 3))
    (i32.store8 (i32.const 73) (i32.const 10))
    (call $transfer (i32.const 2) (i32.const 16) (i32.const 58))
    (i64.store (i32.const 16) (local.get 4)) (i64.store (i32.const 24) (local.get 5))
    (i64.store (i32.const 32) (local.get 6)) (i64.store (i32.const 40) (local.get 7))
    (i64.store (i32.const 48) (local.get 8)) (i64.store (i32.const 56) (local.get 9))
    (i64.store (i32.const 64) (local.get 10)) (i64.store (i32.const 72) (local.get 11)))

  (func $signal_one (param $kind i32) (param $value i32)
    (call $signal (local.get $kind) (i64.extend_i32_u (local.get $value)) (i64.const 0) (i64.const 0)))

  (func $pair (param $low i32) (param $high i32) (result i64)
    (i64.or (i64.extend_i32_u (local.get $low)) (i64.shl (i64.extend_i32_u (local.get $high)) (i64.const 32))))

  ;; The latest order, and its two values.
  (global $order (mut i32) (i32.const 0))
  (global $first (mut i32) (i32.const 0))
  (global $second (mut i64) (i64.const 0))

  (func $receive (local i64 i64)
    (local.set 0 (i64.load (i32.const 16))) (local.set 1 (i64.load (i32.const 24)))
    (call $transfer (i32.const 0) (i32.const 16) (i32.const 16))
    (global.set $order (i32.load (i32.const 16)))
    (global.set $first (i32.load (i32.const 20)))
    (global.set $second (i64.load (i32.const 24)))
    (i64.store (i32.const 16) (local.get 0)) (i64.store (i32.const 24) (local.get 1)))

  ;; Signals, and waits for the worker with the timer stopped. That may read the memory meanwhile.
  (func $ask (param $kind i32) (param $at i32) (param $length i32) (param $amount i64) (result i64)
    (local $was_running i32)
    (local.set $was_running (global.get $is_running))
    (call $pause)
    (call $signal (local.get $kind)
      (call $pair (local.get $at) (local.get $length)) (local.get $amount) (global.get $running_ns))
    (loop $next
      (call $receive)
      (if (i32.eq (global.get $order) (i32.const @Order.Read)) (then
        (if (i64.le_u (i64.add (i64.extend_i32_u (global.get $first)) (global.get $second))
              (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)))
          (then (call $transfer (i32.const 2) (global.get $first) (i32.wrap_i64 (global.get $second)))))
        (call $signal_one (i32.const @Kind.Sent) (i32.const 0))
        (br $next))))
    (if (local.get $was_running) (then (call $resume)))
    (global.get $second))

  ;; The timer, which follows `worker/timer.rs`.

  ;; 0 outside a call, and otherwise a `Bracket`: 1 for a call, 2 for one with a span, 3 for many.
  (global $bracket (mut i32) (i32.const 0))
  (global $is_running (mut i32) (i32.const 0))
  (global $was_controlled (mut i32) (i32.const 0))
  (global $since_ns (mut i64) (i64.const 0))
  (global $call_ns (mut i64) (i64.const 0))
  (global $total_ns (mut i64) (i64.const 0))
  (global $running_ns (mut i64) (i64.const 0))
  (global $stretches (mut i64) (i64.const 0))

  (func $clock (param $id i32) (result i64) (local $borrowed i64)
    (local.set $borrowed (i64.load (i32.const 16)))
    (if (call $clock_time_get (local.get $id) (i64.const 1) (i32.const 16))
      (then (call $signal_one (i32.const @Kind.NoClock) (i32.const 0))))
    (i64.load (i32.const 16))
    (i64.store (i32.const 16) (local.get $borrowed)))

  (func $resume
    (global.set $is_running (i32.const 1))
    (global.set $since_ns (call $clock (i32.const 1))))

  (func $pause (local $ns i64)
    (if (global.get $is_running) (then
      (local.set $ns (i64.sub (call $clock (i32.const 1)) (global.get $since_ns)))
      (global.set $call_ns (i64.add (global.get $call_ns) (local.get $ns)))
      (global.set $running_ns (i64.add (global.get $running_ns) (local.get $ns)))
      (global.set $stretches (i64.add (global.get $stretches) (i64.const 1)))
      (global.set $is_running (i32.const 0)))))

  (func $open (param $bracket i32)
    (global.set $bracket (local.get $bracket))
    (global.set $call_ns (i64.const 0))
    (if (i32.ne (local.get $bracket) (i32.const 2)) (then (call $resume))))

  (func $end
    (call $pause)
    (global.set $bracket (i32.const 0))
    (global.set $total_ns (i64.add (global.get $total_ns) (global.get $call_ns)))
    (global.set $call_ns (i64.const 0)))

  ;; Whether the guest's use of the timer has an effect just now.
  (func $controls (result i32)
    (if (global.get $bracket) (then (global.set $was_controlled (i32.const 1))))
    (i32.lt_u (i32.sub (global.get $bracket) (i32.const 1)) (i32.const 2)))

  (func $switch (param $call i32) (param $on i32)
    (if (call $controls) (then
      (if (i32.eq (global.get $is_running) (local.get $on))
        (then (call $signal_one (i32.const @Kind.Misused) (local.get $call))))
      (if (local.get $on) (then (call $resume)) (else (call $pause))))))

  (func $use_timer (param $call i32) (param $bracket i32) (param $ns i64)
    (if (i32.eq (local.get $call) (i32.const @Call.Begin)) (then (return (call $open (local.get $bracket)))))
    (if (i32.eq (local.get $call) (i32.const @Call.End)) (then (return (call $end))))
    (if (i32.le_u (local.get $call) (i32.const @Call.Stop))
      (then (return (call $switch (local.get $call) (i32.eq (local.get $call) (i32.const @Call.Start))))))
    (if (i32.eq (local.get $call) (i32.const @Call.Restart)) (then (return
      (if (call $controls) (then (global.set $call_ns (i64.const 0)) (call $resume))))))
    (if (i32.eq (local.get $call) (i32.const @Call.Elapsed)) (then (return
      (if (call $controls) (then (call $pause) (global.set $call_ns (local.get $ns)))))))
    (if (i32.eq (global.get $bracket) (i32.const 2))
      (then (call $switch (local.get $call) (i32.eq (local.get $call) (i32.const @Call.SpanStart))))))

  ;; What the other modules import.

  ;; The worker answers all that may not take its time, and in a counting pass it follows the timer.
  (func $tell (export "tell") (param $call i32) (param $at i32) (param $length i32) (param $amount i64) (result i64)
    @keeping
    (if (i32.le_u (local.get $call) (i32.const @Call.End)) (then
      (call $use_timer (local.get $call) (local.get $at) (local.get $amount))
      (if (i32.eqz (global.get $is_counting)) (then (return (i64.const 0))))))
    ;; WASI cannot unwind, so later calls are made on top of the guest's frames.
    (if (i32.eq (local.get $call) (i32.const @Call.Suspend)) (then (call $finish) (call $serve)))
    (call $ask (i32.add (local.get $call) (i32.const @Kind.Told)) (local.get $at) (local.get $length) (local.get $amount)))

  (func $tell_timer (param $call i32) (param $bracket i32)
    (drop (call $tell (local.get $call) (local.get $bracket) (i32.const 0) (i64.const 0))))

  (func (export "wasi.proc_exit") (param $code i32)
    (call $tell_timer (i32.const @Call.End) (i32.const 0))
    (call $signal_one (i32.const @Kind.Exited) (local.get $code))
    (call $finish)
    ;; The process stays, so that its memory can be read.
    (loop $again (call $receive) (br $again)))

  (func (export "wasi.fd_close") (param $fd i32) (result i32)
    (if (result i32) (i32.and (local.get $fd) (i32.const -3))
      (then (call $fd_close (local.get $fd)))
      (else (i32.const 0))))

  ;; Standard input carries the orders, so the guest's own is sent only when it asks.
  (func (export "wasi.fd_read")
    (param $fd i32) (param $vectors i32) (param $count i32) (param $result i32) (result i32)
    (local $at i32) (local $length i32) (local $total i32)
    (if (local.get $fd) (then (return
      (call $fd_read (local.get $fd) (local.get $vectors) (local.get $count) (local.get $result)))))
    (loop $next (if (local.get $count) (then
      (local.set $at (i32.load (local.get $vectors)))
      (local.set $length (i32.load offset=4 (local.get $vectors)))
      (if (i64.gt_u (i64.extend_i32_u (local.get $length)) (global.get $input_left))
        (then (local.set $length (i32.wrap_i64 (global.get $input_left)))))
      (if (local.get $length) (then
        (drop (call $ask (i32.const @Kind.WantsInput) (i32.const 0) (local.get $length) (i64.const 0)))
        (call $transfer (i32.const 0) (local.get $at) (local.get $length))))
      (global.set $input_left (i64.sub (global.get $input_left) (i64.extend_i32_u (local.get $length))))
      (local.set $total (i32.add (local.get $total) (local.get $length)))
      (local.set $vectors (i32.add (local.get $vectors) (i32.const 8)))
      (local.set $count (i32.sub (local.get $count) (i32.const 1)))
      (br $next))))
    (i32.store (local.get $result) (local.get $total))
    (i32.const 0))

  ;; Orders.

  (func $finish
    (call $signal (i32.const @Kind.Done) (global.get $total_ns)
      (call $pair (i32.wrap_i64 (global.get $stretches)) (global.get $was_controlled))
      (call $pair (@guest_pages) (global.get $left)))
    (global.set $total_ns (i64.const 0))
    (global.set $stretches (i64.const 0)))

  (func $serve (local $order i32) (local $first i32) (local $low i32) (local $high i32)
    (loop $next
      (call $receive)
      (local.set $order (global.get $order))
      (local.set $first (global.get $first))
      (local.set $low (i32.wrap_i64 (global.get $second)))
      (local.set $high (i32.wrap_i64 (i64.shr_u (global.get $second) (i64.const 32))))
      (if (i32.eq (local.get $order) (i32.const @Order.Load)) (then
        (global.set $is_counting (local.get $low))
        (call $attach (local.get $first)) (call $initialize) (call $set_up)))
      (if (i32.eq (local.get $order) (i32.const @Order.Call)) (then
        (call $before)
        (call $tell_timer (i32.const @Call.Begin) (local.get $high))
        (call $perform (local.get $first))
        (call $tell_timer (i32.const @Call.End) (i32.const 0))
        (call $after)
        @judge_kept))
      (if (i32.eq (local.get $order) (i32.const @Order.Repeat))
        (then (call $repeat (local.get $first) (local.get $low) (local.get $high))))
      (call $finish)
      (br $next)))

  (func (export "_start") (call $signal_one (i32.const @Kind.Ready) (i32.const 0)) (call $serve)))
