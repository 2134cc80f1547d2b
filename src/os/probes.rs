//! What `/proc` and `/sys` say of processes and the machine. Without them, each finds nothing.

use super::Footprint;
use std::fs;

/// The number after `key` in one of a process's `key: value` files.
pub(super) fn proc_field(pid: u32, file: &str, key: &str) -> Option<u64> {
    let text = fs::read(format!("/proc/{pid}/{file}")).ok()?;
    let text = String::from_utf8_lossy(&text);
    let value = text.lines().find_map(|line| line.strip_prefix(key))?;
    value.split_ascii_whitespace().next()?.parse().ok()
}

pub fn footprint(pid: u32) -> Option<Footprint> {
    // `smaps_rollup` counts pages; the figures in `status` may lag by some dozens of them.
    let resident = proc_field(pid, "smaps_rollup", "Rss:");
    let resident_bytes = resident.or_else(|| proc_field(pid, "status", "VmRSS:"))? * 1024;
    let peak_bytes = (proc_field(pid, "status", "VmHWM:")? * 1024).max(resident_bytes);
    Some(Footprint { resident_bytes, peak_bytes })
}

pub(super) fn processes() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// All that this process has started, directly or not.
fn descendants() -> Vec<u32> {
    let parent = |pid| Some((pid, proc_field(pid, "status", "PPid:")? as u32));
    let parents: Vec<(u32, u32)> = processes().filter_map(parent).collect();
    let (mut family, mut searched) = (vec![std::process::id()], 0);
    while let Some(&next) = family.get(searched) {
        family.extend(parents.iter().filter(|(_, parent)| *parent == next).map(|(pid, _)| pid));
        searched += 1;
    }
    family.split_off(1)
}

pub fn resident_bytes_of_descendants() -> u64 {
    descendants().into_iter().filter_map(footprint).map(|own| own.resident_bytes).sum()
}

/// Without the pages of files. How many of a large program's are resident differs by a megabyte
/// from one start to the next.
pub fn footprint_of_descendants() -> Option<Footprint> {
    let without_files = |pid| {
        let [all, anonymous] =
            ["Rss:", "Anonymous:"].map(|key| proc_field(pid, "smaps_rollup", key));
        let file_bytes = all?.saturating_sub(anonymous?) * 1024;
        Some(footprint(pid)?.beyond(Footprint { resident_bytes: file_bytes, peak_bytes: 0 }))
    };
    descendants().into_iter().filter_map(without_files).reduce(|sum, more| Footprint {
        resident_bytes: sum.resident_bytes + more.resident_bytes,
        peak_bytes: sum.peak_bytes + more.peak_bytes,
    })
}

pub fn reset_peak_of_descendants() {
    for pid in descendants() {
        reset_peak(pid);
    }
}

/// The resident memory of a process group, without that of files.
pub fn held_by_group(group: u32) -> u64 {
    // SAFETY: it only returns a number. A kernel thread's is 0, which rustix's `Pid` cannot hold.
    let members = processes().filter(|pid| unsafe { libc::getpgid(*pid as i32) } == group as i32);
    let kib =
        members.flat_map(|pid| ["RssAnon:", "RssShmem:"].map(|key| proc_field(pid, "status", key)));
    kib.flatten().sum::<u64>() * 1024
}

pub fn huge_page_bytes(pid: u32) -> u64 {
    proc_field(pid, "smaps_rollup", "AnonHugePages:").unwrap_or(0) * 1024
}

/// Restarts the high-water mark from the present. False if the system would not.
pub fn reset_peak(pid: u32) -> bool {
    fs::write(format!("/proc/{pid}/clear_refs"), "5").is_ok()
}

/// Makes the baseline hold all of our own code and none of the allocator's spare pages, so that
/// what comes on top belongs to the module or twin.
pub fn settle_memory() {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    for line in String::from_utf8_lossy(&maps).lines().filter(|line| line.contains(" /")) {
        let mut ends = line.split([' ', '-']).map(|hex| usize::from_str_radix(hex, 16));
        let readable = line.split(' ').nth(1).is_some_and(|mode| mode.starts_with('r'));
        if let (Some(Ok(start)), Some(Ok(end)), true) = (ends.next(), ends.next(), readable) {
            for page in (start..end).step_by(rustix::param::page_size()) {
                // SAFETY: the page is in a readable mapping of this program or one of its
                // libraries, which stay loaded.
                unsafe { std::ptr::with_exposed_provenance::<u8>(page).read_volatile() };
            }
        }
    }
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` only returns free pages to the system.
    unsafe {
        libc::malloc_trim(0);
    }
}

pub fn cpu_model() -> Option<String> {
    let text = fs::read_to_string("/proc/cpuinfo").ok()?;
    let field = |key: &str| {
        let mut fields = text.lines().filter_map(|line| line.split_once(':'));
        fields.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
    };
    // Virtual machines give one name to several generations, which these numbers tell apart.
    let keys = ["cpu family", "model", "CPU implementer", "CPU part"];
    let numbers: Vec<&str> = keys.into_iter().filter_map(field).collect();
    let name = field("model name").unwrap_or(std::env::consts::ARCH);
    Some(format!("{name} ({})", numbers.join("/")))
}

/// How often a CPU quota or heat has slowed us so far.
pub fn throttle_count() -> u64 {
    let quota = super::cgroup::read("cpu", &["cpu.stat"]).into_iter().map(|text| {
        text.lines().find_map(|line| line.strip_prefix("nr_throttled ")?.parse::<u64>().ok())
    });
    let heat = "/sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_count";
    let heat = fs::read_to_string(heat).ok().and_then(|text| text.trim().parse().ok());
    quota.chain([heat]).flatten().sum()
}
