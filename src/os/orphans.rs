//! Ends the processes that a twin started, and that left its worker's process group.

use super::probes::{proc_field, processes};
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, waitpid,
};
use std::sync::OnceLock;

/// The children that we had before any worker, such as those of a shell that `exec`ed us.
static STRANGERS: OnceLock<Vec<Pid>> = OnceLock::new();

/// From now on, a descendant whose parent dies becomes our child. Build commands have run by then,
/// so their daemons are left alone.
pub fn adopt_orphans() {
    STRANGERS.get_or_init(|| {
        // If this is refused, only the process groups are ended.
        let _ = set_child_subreaper(Some(getpid()));
        children()
    });
}

/// To be called when no worker is left.
pub fn end_orphans() {
    let Some(strangers) = STRANGERS.get() else { return };
    // Each one that ends may leave us its own children.
    for _ in 0..100 {
        let orphans = children().into_iter().filter(|child| !strangers.contains(child));
        let ended = orphans.filter(|pid| {
            kill_process(*pid, Signal::KILL).is_ok()
                && waitpid(Some(*pid), WaitOptions::empty()).is_ok()
        });
        if ended.count() == 0 {
            break;
        }
    }
}

fn children() -> Vec<Pid> {
    let is_ours =
        |pid: &u32| proc_field(*pid, "status", "PPid:") == Some(std::process::id().into());
    processes().filter(is_ours).filter_map(|pid| Pid::from_raw(pid as i32)).collect()
}
