//! Ends our children's process groups if we are killed outright.
//!
//! The kernel can end a child with its parent, but not what that child started. So a helper process
//! is told of each group over a pipe, and kills those that are left when the pipe closes.

use rustix::process::{Pid, Signal, kill_process_group};
use std::collections::HashSet;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The hidden command that makes this program the helper.
pub const HELPER_COMMAND: &str = "__end-groups";

fn helper() -> MutexGuard<'static, Option<Child>> {
    static HELPER: Mutex<Option<Child>> = Mutex::new(None);
    HELPER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While this lives, the group that a child leads dies with us.
pub struct Guard(i32);

impl Guard {
    pub fn of(leader: &Child) -> Self {
        let group = leader.id() as i32;
        tell(group);
        Self(group)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        tell(-self.0);
    }
}

/// A negative number takes a group off the list.
fn tell(group: i32) {
    if let Some(pipe) = helper().as_mut().and_then(|helper| helper.stdin.as_mut()) {
        // Without the helper, groups are still ended in every other way that we can end.
        let _ = pipe.write_all(format!("{group}\n").as_bytes());
    }
}

pub fn start_helper() {
    let spawn = |program| {
        let mut command = Command::new(program);
        command.arg(HELPER_COMMAND).current_dir("/").process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    };
    *helper() = super::own_program().and_then(spawn).ok();
}

pub fn end_helper() {
    // Waiting closes its pipe first.
    let _ = helper().take().map(|mut helper| helper.wait());
}

pub fn be_helper() {
    let mut groups = HashSet::new();
    let lines = std::io::stdin().lines().map_while(Result::ok);
    for group in lines.filter_map(|line| line.parse::<i32>().ok()) {
        match group > 0 {
            true => groups.insert(group),
            false => groups.remove(&-group),
        };
    }
    for group in groups.into_iter().filter_map(Pid::from_raw) {
        // It fails only if they are gone already.
        let _ = kill_process_group(group, Signal::KILL);
    }
}
