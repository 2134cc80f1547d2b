//! Costs that short rounds and medians would miss.

use crate::lab::Lab;
use crate::programs::report;
use anyhow::Result;

/// A call makes `turns` turns of about a nanosecond. `$calls` counts the calls, and `$luck` is a
/// random number that an instance keeps.
fn spinning(lab: &Lab, stem: &str, turns: &str) -> Result<()> {
    let module = format!(
        r#"(module
             (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
             (memory (export "memory") 1)
             (global $calls (mut i32) (i32.const 0)) (global $luck (mut i32) (i32.const 0))
             (global $state (mut i64) (i64.const 3))
             (func (export "wasmbench_setup")
               (drop (call $random (i32.const 0) (i32.const 4)))
               (global.set $luck (i32.load (i32.const 0))))
             (func (export "bench_spin") (local $left i32) (local $state i64)
               (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
               (local.set $left {turns})
               (local.set $state (global.get $state))
               (loop $turn
                 (local.set $state (i64.xor (i64.mul (local.get $state) (local.get $state)) (i64.const 5)))
                 (br_if $turn (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
               (global.set $state (local.get $state))))"#
    );
    lab.write(&format!("{stem}.wat"), module).map(drop)
}

/// `rare` turns where `counter` is a multiple of `period`, and `usual` turns otherwise.
fn now_and_then(counter: &str, period: u32, rare: u32, usual: u32) -> String {
    format!(
        "(select (i32.const {usual}) (i32.const {rare}) (i32.rem_u (global.get ${counter}) (i32.const {period})))"
    )
}

pub fn rare_work(lab: &Lab) -> Result<()> {
    const TURNS: u32 = 16_000;
    spinning(lab, "even", &format!("(i32.const {TURNS})"))?;
    for period in [5000, 17_000] {
        spinning(lab, "rare", &now_and_then("calls", period, (period + 1) * TURNS, TURNS))?;
        for (trials, flags) in [(4, ""), (4, "--iterations 1000"), (1, "--metric fuel")] {
            let runs = lab.repeat(trials, &format!("compare even.wat rare.wat {flags}"))?;
            report(&format!("twice the work, in every {period}th call [{flags}]"), &runs, "worse");
        }
    }
    Ok(())
}

pub fn slow_instances(lab: &Lab) -> Result<()> {
    for (turns, trials) in [(16_000, 70), (700_000, 30)] {
        spinning(lab, "even", &format!("(i32.const {turns})"))?;
        spinning(lab, "unlucky", &now_and_then("luck", 10, 3 * turns, turns))?;
        let runs = lab.repeat(trials, "compare even.wat unlucky.wat")?;
        for verdict in ["same", "worse"] {
            report(
                &format!("one instance in ten three times as slow, {turns} turns a call"),
                &runs,
                verdict,
            );
        }
    }
    Ok(())
}

pub fn growing(lab: &Lab) -> Result<()> {
    const LIST: &str = "#include <stdlib.h>\nstatic struct item { struct item *next; int value; } \
                        *items;\nint bench_add(void) { struct item *added = calloc(1, sizeof *added); \
                        added->next = items; items = added; int sum = 1; for (; added; added = \
                        added->next) sum += added->value; return sum; }\n";
    lab.write("list.c", LIST)?;
    lab.write(
        "moved.c",
        format!(
            "int wasmbench_setup(void) {{ return 0; }}\nint bench_a(void) {{ return 1; }}\n{LIST}"
        ),
    )?;
    let runs = lab.repeat(20, "compare list.c moved.c --filter bench_add")?;
    for verdict in ["worse", "better", "same"] {
        report("a list that grows with each call, relinked", &runs, verdict);
    }
    Ok(())
}
