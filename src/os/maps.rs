//! A process's address space, as Linux shows it.

use super::probes::proc_field;
use super::{Holdings, Mapping, Room};
use rustix::process::{Resource, getrlimit};
use std::fs;

pub fn mappings(pid: u32) -> Option<Vec<Mapping>> {
    Some(parse_mappings(&String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/smaps")).ok()?)))
}

/// Much quicker, but without what is resident.
pub fn code_mappings(pid: u32) -> Option<Vec<Mapping>> {
    Some(parse_mappings(&String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/maps")).ok()?)))
}

fn parse_mappings(text: &str) -> Vec<Mapping> {
    let heading = |line: &str| {
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let access = fields.next()?;
        Some(Mapping {
            range: hex(start)?..hex(end)?,
            is_accessible: !access.starts_with("---"),
            is_writable: access.contains('w'),
            is_executable: access.contains('x'),
            file: fields.nth(3).unwrap_or_default().trim_start().to_owned(),
            resident_bytes: 0,
        })
    };
    let mut mappings: Vec<Mapping> = Vec::new();
    for line in text.lines() {
        match (line.strip_prefix("Rss:"), mappings.last_mut()) {
            (Some(size), Some(mapping)) => {
                mapping.resident_bytes =
                    size.trim_end_matches("kB").trim().parse().unwrap_or(0) * 1024;
            }
            _ => mappings.extend(heading(line)),
        }
    }
    mappings
}

pub fn holdings(pid: u32) -> Option<Holdings> {
    let bytes = |file, key| Some(proc_field(pid, file, key)? * 1024);
    let maps = fs::read(format!("/proc/{pid}/maps")).ok()?;
    Some(Holdings {
        private_bytes: bytes("smaps_rollup", "Anonymous:")?,
        page_table_bytes: bytes("status", "VmPTE:")?,
        address_bytes: bytes("status", "VmSize:")?,
        mappings: memchr::memchr_iter(b'\n', &maps).count() as u64,
    })
}

/// The most that a process of ours could hold.
pub fn room() -> Option<Room> {
    let number = |path: &str| fs::read_to_string(path).ok()?.trim().parse::<u64>().ok();
    let available = fs::read_to_string("/proc/meminfo").ok()?;
    let available = available.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    let available = available.trim_end_matches("kB").trim().parse::<u64>().ok()? * 1024;
    let container = super::cgroup::read("memory", &["memory.max", "memory.limit_in_bytes"]);
    let user_bits = if cfg!(target_arch = "aarch64") { 48 } else { 47 };
    Some(Room {
        memory_bytes: container
            .iter()
            .filter_map(|text| text.trim().parse().ok())
            .fold(available, u64::min),
        address_bytes: getrlimit(Resource::As).current.unwrap_or(u64::MAX).min(1 << user_bits),
        mappings: number("/proc/sys/vm/max_map_count")?,
    })
}
