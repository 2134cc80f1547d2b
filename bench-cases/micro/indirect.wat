;; A call through a table, in a bench_*(n) that loops by itself.
(module
  (table funcref (elem $negate))
  (global $slot (mut i32) (i32.const 0))
  (func $negate (param i32) (result i32)
    (i32.sub (i32.const 0) (local.get 0)))
  (func (export "bench_call") (param $n i32) (result i32)
    (local $result i32)
    (loop $next
      (local.set $result (call_indirect (param i32) (result i32) (i32.const 7) (global.get $slot)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $result)))
