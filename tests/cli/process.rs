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

/// Runs case `a` to its end, and returns once the twin of case `b` hangs, with that worker's id.
fn stuck_in_the_second_case(folder: &Folder) -> (Child, i32) {
    folder.case("a", returning(1), "int 1").case("b", returning(1), "int 1");
    folder.native(
        "native/b.so",
        r#"int benchmarkRun(void) { FILE *f = fopen("pid", "w"); fprintf(f, "%d", getpid()); fclose(f); for (;;) pause(); }"#,
    );
    let mut command = folder.command(&format!("run . {BRIEF} --timeout 0 --output out.json"));
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    (
        child,
        eventually("the twin runs", || {
            std::fs::read_to_string(folder.path("pid")).ok()?.parse().ok()
        }),
    )
}

fn stop_with(signal: Signal) -> (Folder, Option<i32>) {
    let folder = Folder::new();
    let (mut child, worker) = stuck_in_the_second_case(&folder);
    kill_process(Pid::from_child(&child), signal).unwrap();
    let code = child.wait().unwrap().code();
    let is_gone = || {
        std::fs::read_to_string(format!("/proc/{worker}/stat"))
            .map_or(true, |stat| stat.contains(") Z "))
    };
    eventually("the worker ends", || is_gone().then_some(()));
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
