//! Being interrupted or killed.

use crate::support::*;
use rustix::process::{Pid, Signal, kill_process};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn await_end_of(pid: i32) {
    let stat = || std::fs::read_to_string(format!("/proc/{pid}/stat"));
    eventually("it ends", || stat().map_or(true, |stat| stat.contains(") Z ")).then_some(()));
}

fn spawn(folder: &Folder, arguments: &str) -> Child {
    folder.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Runs case `a` to its end, and returns once the twin of case `b` hangs, with that worker's id.
fn stuck_in_the_second_case(folder: &Folder) -> (Child, i32) {
    folder.case("a", returning(1), "int 1").case("b", returning(1), "int 1");
    folder.native(
        "native/b.so",
        &format!("int benchmarkRun(void) {{ {NOTE_PID} for (;;) pause(); }}"),
    );
    let child = spawn(folder, &format!("run . {BRIEF} --timeout 0 --output out.json"));
    (child, eventually("the twin runs", || folder.noted_pid()))
}

fn stop_with(signal: Signal) -> (Folder, Option<i32>) {
    let folder = Folder::new();
    let (mut child, worker) = stuck_in_the_second_case(&folder);
    eventually("the first case is saved", || folder.path("out.json").exists().then_some(()));
    kill_process(Pid::from_child(&child), signal).unwrap();
    let code = child.wait().unwrap().code();
    await_end_of(worker);
    let record = Record(serde_json::from_str(&folder.read("out.json")).unwrap());
    assert_eq!((record.names(), &record.0["incomplete"]), (vec!["a"], &true.into()));
    (folder, code)
}

#[test]
fn ctrl_c_keeps_finished_cases_and_leaves_nothing_behind() {
    let (folder, code) = stop_with(Signal::INT);
    assert_eq!((code, folder.path(".tmp").read_dir().unwrap().count()), (Some(130), 0));
}

#[test]
fn killing_the_parent_keeps_finished_cases_and_ends_the_workers() {
    let (folder, code) = stop_with(Signal::KILL);
    // The next command sweeps up, which `run` checks.
    assert_eq!((code, folder.run("list a.wat").code), (None, 0));
}

#[test]
fn a_worker_killed_from_outside_fails_its_variant() {
    let folder = Folder::new();
    let (mut child, worker) = stuck_in_the_second_case(&folder);
    kill_process(Pid::from_raw(worker).unwrap(), Signal::KILL).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    let record = Record(serde_json::from_str(&folder.read("out.json")).unwrap());
    record.assert_status("b", "native", "crashed", &["SIGKILL"]);
    record.assert_status("b", "wasmtime", "ok", &[]);
}

#[test]
fn every_quick_case_is_saved_while_a_slow_one_runs() {
    let folder = Folder::new();
    for stem in ["a", "b", "c", "d", "e"] {
        folder.case(stem, "not a module", "1");
    }
    folder.case("z", spinning(0).replace("(call $spin (i32.const 0))", "(loop $l (br $l))"), "1");
    let mut child = spawn(&folder, "run . --timeout 0 --output out.json");
    let saved = || serde_json::from_slice(&std::fs::read(folder.path("out.json")).ok()?).ok();
    eventually("all five are saved", || saved().map(Record).filter(|own| own.names().len() == 5));
    child.kill().and(child.wait()).unwrap();
}

#[test]
fn what_a_twin_or_a_build_started_ends_when_the_parent_is_killed() {
    let twin = format!("int benchmarkRun(void) {{ if (!fork()) {NOTE_PID} for (;;) pause(); }}");
    let build = "--build 'sleep 600 & echo -n $! > $TMPDIR/new; mv $TMPDIR/new $TMPDIR/pid; wait'";
    for flags in ["", build] {
        let folder = Folder::new();
        folder.case("a", returning(1), "1").native("native/a.so", &twin);
        let mut child = spawn(&folder, &format!("check . --timeout 0 {flags}"));
        let grandchild = eventually("it runs", || folder.noted_pid());
        child.kill().and(child.wait()).unwrap();
        await_end_of(grandchild);
    }
}
