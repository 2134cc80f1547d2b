//! Unfriendly machines and twins. `Folder::run` checks that no temporary file is left.

use crate::support::*;
use std::process::Stdio;

fn with_twin() -> Folder {
    let folder = Folder::new();
    folder
        .case("s/a", spinning(100), "1")
        .native("s/native/a.so", "int benchmarkRun(void) { return 1; }");
    folder
}

/// Runs a script where it may mount, with `$W` for the binary.
fn with_own_mounts(folder: &Folder, script: &str) -> String {
    folder
        .write("script", format!("W='{PROGRAM}'; export TMPDIR=$PWD/.tmp\n{script}"))
        .shell("unshare -rm sh -e script 2>&1")
}

#[test]
fn a_twin_that_detaches_or_ignores_signals_is_ended() {
    let folder = with_twin();
    folder.native(
        "s/native/a.so",
        r#"#include <signal.h>
           int benchmarkRun(void) {
             for (int number = 1; number < 32; number++) signal(number, SIG_IGN);
             if (!fork()) { setsid(); if (fork()) _exit(0); dprintf(2, "pid %d\n", getpid()); for (;;) pause(); }
             sleep(1);
             if (getenv("ENDS")) _exit(1);
             for (;;) pause();
           }"#,
    );
    let record = folder.record("check s --timeout 2", 1);
    record.assert_status("a", "native", "timed-out", &[]);
    record.assert_status("a", "wasmtime", "ok", &[]);
    let record = folder.record("check s --env ENDS=1", 1);
    let message = record.variant("a", "native")["message"].as_str().unwrap();
    let pid = message.split_once("stderr: pid ").unwrap().1;
    assert!(!std::path::Path::new("/proc").join(pid).exists());
}

#[test]
fn a_closed_pipe_or_a_full_output_loses_nothing() {
    let folder = with_twin();
    let mut child =
        folder.command("check s --output a.json").stdout(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success() && folder.read("a.json").contains(r#""status":"ok""#));
    let ran = folder.run("check s --output json=/dev/full --output b.json");
    assert_mentions(
        &(ran.stdout + &ran.stderr + &folder.read("b.json")),
        &["2 ok", "No space left", r#""status":"ok""#],
    );
    assert_eq!(ran.code, 2);
}

#[test]
fn one_core_or_little_address_space_is_no_hang() {
    let folder = with_twin();
    let one_core = "taskset -c \"$(awk '/Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)\"";
    assert_mentions(&folder.shell(&format!("{one_core} '{PROGRAM}' run s {BRIEF}")), &["×"]);
    folder.case("m", r#"(module (memory 1) (func (export "benchmarkRun")))"#, "any");
    let limited = |flags| {
        folder.shell(&format!("ulimit -v 2000000; '{PROGRAM}' check m.wat {flags} || true"))
    };
    assert_mentions(
        &limited(""),
        &["ulimit -v", "memory-reservation=0,memory-reservation-for-growth=0"],
    );
    assert_mentions(
        &limited(
            "--define-engine 'small=-O memory-reservation=0,memory-reservation-for-growth=0' \
             --engine small",
        ),
        &["1 ok"],
    );
}

#[test]
fn two_runs_can_share_a_folder() {
    let folder = with_twin();
    let start = |_| {
        folder
            .command(&format!("run s {BRIEF} --save --output a.json"))
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    for mut child in [0, 1].map(start) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(folder.record("report a.json", 0).names(), ["a"]);
    assert_eq!(folder.run("history list").stdout.lines().count(), 3);
}

#[test]
#[ignore = "needs the right to mount, in a user namespace"]
fn a_noexec_or_full_temporary_folder_and_no_proc_are_survived() {
    let folder = with_twin();
    let run = format!("$W run s {BRIEF}");
    assert_mentions(
        &with_own_mounts(&folder, &format!("mount -t tmpfs -o noexec none .tmp; {run}")),
        &["×"],
    );
    assert_mentions(
        &with_own_mounts(&folder, &format!("mount -t tmpfs none /proc; {run}")),
        &["×"],
    );
    let padding = "x".repeat(400_000);
    folder.case(
        "s/big",
        returning(1)
            .replace("(module", &format!(r#"(module (memory 9) (data (i32.const 0) "{padding}")"#)),
        "1",
    );
    let said = with_own_mounts(
        &folder,
        &format!(
            "mount -t tmpfs -o size=300k none .tmp; {run} || echo exit $?; echo left $(ls .tmp)."
        ),
    );
    assert_mentions(&said, &["×", "No space left", "exit 1", "left ."]);
}

#[test]
fn a_guest_reaches_nothing_outside_its_folder() {
    reaches_nothing_outside("wasmtime");
}

#[test]
#[ignore = "needs Node.js"]
fn nor_does_it_on_node() {
    reaches_nothing_outside("node");
}

fn reaches_nothing_outside(engine: &str) {
    let folder = Folder::new();
    let opening = |path: &str| {
        let open = format!(
            "(call $open (i32.const 3) (i32.const 1) (i32.const 1024) (i32.const {}) (i32.const \
             0) (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 0))",
            path.len()
        );
        wasi_module(
            PATH_OPEN,
            path,
            &format!(r#"(func (export "benchmarkRun") (result i32) (i32.eqz {open}))"#),
        )
    };
    folder.write("secret", "x").write("s/own", "x").shell(
        "ln -s ../secret s/link; ln -s \"$PWD/secret\" s/absolute; ln -s .. s/.up; ln -s \
         .up/secret s/chain; ln -s own s/alias",
    );
    let absolute = folder.path("secret").display().to_string();
    for (index, path) in
        ["../secret", "link", "absolute", ".up/secret", "chain", &absolute].into_iter().enumerate()
    {
        folder.case(&format!("s/{index}"), opening(path), "0");
    }
    folder.case("s/inside", opening("own"), "1").case("s/linked", opening("alias"), "1");
    for flags in ["", "--dir s::."] {
        assert_mentions(
            &folder.run(&format!("check s --engine {engine} {flags}")).stdout,
            &["8 ok, 0 failed"],
        );
    }
}

#[test]
fn a_guest_gets_no_socket() {
    let folder = Folder::new();
    folder.write("a.wat", fixture("socket.wat")).write("a.result", "1");
    folder.record("check a.wat --invoke 'refused()'", 0);
}

#[test]
fn a_worker_is_the_first_to_go_when_memory_runs_out() {
    let folder = Folder::new();
    let score = r#"int benchmarkRun(void) { int score = 0; FILE *f = fopen("/proc/self/oom_score_adj", "r"); fscanf(f, "%d", &score); return score; }"#;
    folder.case("a", returning(1000), "1000").native("native/a.so", score);
    folder.record("check a.wat", 0).assert_status("a", "native", "ok", &[]);
}

#[test]
fn a_build_command_that_ignores_signals_is_ended() {
    let folder = with_twin();
    let ran =
        folder.run(r#"check s --build 'trap "" TERM; echo $$ >pid; kill -INT $PPID; sleep 600'"#);
    assert_eq!(ran.code, 130);
    assert!(!std::path::Path::new(&format!("/proc/{}", folder.read("pid").trim())).exists());
}

#[test]
#[ignore = "needs the right to mount, in a user namespace"]
fn being_throttled_by_a_quota_is_warned_of() {
    let folder = with_twin();
    // A loop plays the kernel, for both versions of control groups.
    let mock = r"mount -t tmpfs none /sys/fs/cgroup; ln -s . /sys/fs/cgroup/cpu
        (cd /sys/fs/cgroup; n=0; while n=$((n + 1)); do
           printf 'nr_periods 9\nnr_throttled %d\n' $n >new; mv new cpu.stat; done) >/dev/null 2>&1 &
        trap 'kill $!' EXIT";
    assert_mentions(
        &with_own_mounts(&folder, &format!("{mock}; $W run s --seconds 0.5")),
        &["×", "CPU quota"],
    );
}

#[test]
fn an_interrupted_build_command_gets_time_to_clean_up() {
    let folder = with_twin();
    folder.write(
        "make",
        "trap 'sleep 0.2; touch cleaned; exit' TERM; kill -INT $1; sleep 600 & wait",
    );
    assert_eq!(folder.run("check s --build 'sh make $PPID && true'").code, 130);
    assert!(folder.path("cleaned").exists());
}
