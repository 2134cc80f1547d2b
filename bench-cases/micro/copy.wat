;; Copies 32 KiB. The timer is restarted, so filling the source does not count.
(module
  (import "wasmbench" "restart" (func $restart))
  (memory 1)
  (func (export "bench_bulk") (param $n i32) (result i32)
    (memory.fill (i32.const 0) (i32.const 1) (i32.const 32768))
    (call $restart)
    (loop $next
      (memory.copy (i32.const 32768) (i32.const 0) (i32.const 32768))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (i32.load (i32.const 65532))))
