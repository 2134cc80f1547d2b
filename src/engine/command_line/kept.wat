;; The part of the harness for a guest that returns bytes. It does what `worker/returned.rs` does.
;;
;; A host copies them to its own memory, but a runtime may have only one. So the last pages of that
;; are hidden from the guest. They hold entries of a length and the bytes, each padded to eight. The
;; first is that of the call which the parent judged.
(global $hidden_pages (mut i32) (i32.const 0))
(global $judged_bytes (mut i32) (i32.const 0))
(global $kept_bytes (mut i32) (i32.const 0))

(func $guest_pages (export "memory.size") (result i32) (i32.sub (memory.size) (global.get $hidden_pages)))
(func $entries (result i32) (i32.shl (call $guest_pages) (i32.const 16)))
(func $entry_bytes (param $length i32) (result i32)
  (i32.and (i32.add (local.get $length) (i32.const 15)) (i32.const -8)))

(func (export "memory.grow") (param $more i32) (result i32) (local $pages i32) (local $old i32)
  (local.set $pages (call $guest_pages))
  (local.set $old (call $entries))
  (if (i32.gt_u (local.get $more) (i32.sub (i32.const @most_pages) (local.get $pages))) (then (return (i32.const -1))))
  (if (i32.lt_s (memory.grow (local.get $more)) (i32.const 0)) (then (return (i32.const -1))))
  (memory.copy (call $entries) (local.get $old) (global.get $kept_bytes))
  (memory.fill (local.get $old) (i32.const 0)
    (i32.shl (select (local.get $more) (global.get $hidden_pages)
      (i32.lt_u (local.get $more) (global.get $hidden_pages))) (i32.const 16)))
  (local.get $pages))

;; Searching is slow on an interpreter, unlike on a host, so the judged length is tried first.
(func $string_length (param $at i32) (result i32) (local $end i32)
  (if (global.get $judged_bytes) (then
    (local.set $end (i32.add (local.get $at) (i32.load (call $entries))))
    (if (i32.lt_u (local.get $end) (call $entries))
      (then (if (i32.eqz (i32.load8_u (local.get $end))) (then (return (i32.load (call $entries)))))))))
  (local.set $end (local.get $at))
  (loop $next
    (if (i32.ge_u (local.get $end) (call $entries)) (then (return (i32.const -1))))
    (if (i32.load8_u (local.get $end)) (then (local.set $end (i32.add (local.get $end) (i32.const 1))) (br $next))))
  (i32.sub (local.get $end) (local.get $at)))

(func $keep (param $at i32) (param $length i32) (result i64) (local $entries i32) (local $entry i32) (local $more i32)
  (if (i32.eq (local.get $length) (i32.const -1)) (then (local.set $length (call $string_length (local.get $at)))))
  (local.set $entries (call $entries))
  (if (i64.gt_u (i64.add (i64.extend_i32_u (local.get $at)) (i64.extend_i32_u (local.get $length)))
        (i64.extend_i32_u (local.get $entries)))
    (then (return (i64.const -1))))
  (local.set $entry (i32.add (local.get $entries) (global.get $kept_bytes)))
  (global.set $kept_bytes (i32.add (global.get $kept_bytes) (call $entry_bytes (local.get $length))))
  (local.set $more (i32.sub (i32.shr_u (i32.add (global.get $kept_bytes) (i32.const 0xffff)) (i32.const 16))
    (global.get $hidden_pages)))
  (if (i32.gt_s (local.get $more) (i32.const 0)) (then
    (if (i32.lt_s (memory.grow (local.get $more)) (i32.const 0)) (then unreachable))
    (global.set $hidden_pages (i32.add (global.get $hidden_pages) (local.get $more)))))
  (i64.store (i32.sub (i32.add (local.get $entries) (global.get $kept_bytes)) (i32.const 8)) (i64.const 0))
  (i64.store (local.get $entry) (i64.extend_i32_u (local.get $length)))
  (memory.copy (i32.add (local.get $entry) (i32.const 8)) (local.get $at) (local.get $length))
  (i64.extend_i32_u (local.get $length)))

(func $hand_over (param $entry i32)
  (drop (call $ask (i32.add (i32.const @Call.Keep) (i32.const @Kind.Told))
    (i32.add (local.get $entry) (i32.const 8)) (i32.load (local.get $entry)) (i64.const 0))))

;; The entry of a single call takes the place of the judged one.
(func $judge_kept
  (global.set $kept_bytes (i32.sub (global.get $kept_bytes) (global.get $judged_bytes)))
  (memory.copy (call $entries) (i32.add (call $entries) (global.get $judged_bytes)) (global.get $kept_bytes))
  (global.set $judged_bytes (global.get $kept_bytes))
  (call $hand_over (call $entries)))

(func $is_judged (param $entry i32) (result i32) (local $entries i32) (local $place i32)
  (local.set $entries (call $entries))
  (loop $next
    (if (i64.ne (i64.load (i32.add (local.get $entries) (local.get $place)))
          (i64.load (i32.add (local.get $entry) (local.get $place))))
      (then (return (i32.const 0))))
    (br_if $next (i32.lt_u (local.tee $place (i32.add (local.get $place) (i32.const 8))) (global.get $judged_bytes))))
  (i32.const 1))

(func $differs (result i64) (local $entry i32) (local $since_wrong i32)
  (local.set $entry (i32.add (call $entries) (global.get $judged_bytes)))
  (loop $next
    (if (i32.and (i32.const @checks_returned) (i32.lt_u (local.get $entry) (i32.add (call $entries) (global.get $kept_bytes))))
      (then
        (if (local.get $since_wrong)
          (then (local.set $since_wrong (i32.add (local.get $since_wrong) (i32.const 1))))
          (else (if (local.tee $since_wrong (i32.eqz (call $is_judged (local.get $entry))))
            (then (call $hand_over (local.get $entry))))))
        (local.set $entry (i32.add (local.get $entry) (call $entry_bytes (i32.load (local.get $entry)))))
        (br $next))))
  (global.set $kept_bytes (global.get $judged_bytes))
  (i64.extend_i32_u (local.get $since_wrong)))
