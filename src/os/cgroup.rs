//! The control groups that a container, a batch job or a service puts this process in.

use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = "/sys/fs/cgroup";

/// The contents of the files with these names in our own groups and those above them, whose limits
/// hold for us too.
pub fn read(controller: &str, names: &[&str]) -> Vec<String> {
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let folders = folders(&membership, controller);
    let files = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    files.filter_map(|file| fs::read_to_string(file).ok()).collect()
}

/// Each line is `ID:CONTROLLERS:PATH`, and that of version 2 names no controllers. In a container,
/// only the top folder may exist.
fn folders(membership: &str, controller: &str) -> Vec<PathBuf> {
    let own = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let mount = match controllers {
            "" => "",
            _ => controllers.split(',').find(|name| *name == controller)?,
        };
        let groups = Path::new(path.trim_start_matches('/')).ancestors();
        Some(groups.map(|group| Path::new(ROOT).join(mount).join(group)).collect::<Vec<_>>())
    };
    membership.lines().filter_map(own).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_group_is_found_in_both_versions() {
        let below_root = |paths: &[&str]| {
            paths.iter().map(|path| Path::new(ROOT).join(path)).collect::<Vec<_>>()
        };
        assert_eq!(
            folders("0::/ci.slice/job:7\n", "cpu"),
            below_root(&["ci.slice/job:7", "ci.slice", ""])
        );
        assert_eq!(
            folders("4:memory:/m\n3:cpuset:/s\n2:cpu,cpuacct:/job\n", "cpu"),
            below_root(&["cpu/job", "cpu"])
        );
    }
}
