;; The part of the harness for a guest that opens files. It follows the harness's other imports.
;;
;; Wasmer opens every file for writing too, if its folder has that right. The system refuses that in
;; the user's own folders. So when a mere read is refused, the folder gives up the right.
(import "@wasi" "path_open" (func $path_open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
(import "@wasi" "fd_fdstat_get" (func $get_rights (param i32 i32) (result i32)))
(import "@wasi" "fd_fdstat_set_rights" (func $set_rights (param i32 i64 i64) (result i32)))

;; Whether it worked. The right to write is bit 6.
(func $give_up_writing (param $folder i32) (result i32) (local i64 i64 i64)
  (local.set 1 (i64.load (i32.const 16)))
  (local.set 2 (i64.load (i32.const 24)))
  (local.set 3 (i64.load (i32.const 32)))
  (if (result i32) (call $get_rights (local.get $folder) (i32.const 16))
    (then (i32.const 0))
    (else (i32.eqz (call $set_rights (local.get $folder)
      (i64.and (i64.load (i32.const 24)) (i64.const -65))
      (i64.and (i64.load (i32.const 32)) (i64.const -65))))))
  (i64.store (i32.const 16) (local.get 1))
  (i64.store (i32.const 24) (local.get 2))
  (i64.store (i32.const 32) (local.get 3)))

(func (export "wasi.path_open")
  (param $folder i32) (param i32 i32 i32 i32) (param $rights i64) (param i64 i32 i32) (result i32)
  (local $error i32) (local $is_retry i32)
  (loop $again
    (local.set $error (call $path_open (local.get 0) (local.get 1) (local.get 2) (local.get 3)
      (local.get 4) (local.get 5) (local.get 6) (local.get 7) (local.get 8)))
    (if (i32.or (local.get $is_retry) (i32.and (i32.wrap_i64 (local.get $rights)) (i32.const 64)))
      (then (return (local.get $error))))
    (local.set $is_retry (i32.const 1))
    ;; `acces` or `perm`
    (if (i32.or (i32.eq (local.get $error) (i32.const 2)) (i32.eq (local.get $error) (i32.const 63)))
      (then (br_if $again (call $give_up_writing (local.get $folder))))))
  (local.get $error))
