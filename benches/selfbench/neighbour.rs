//! A neighbour that loads every core in bursts, with arithmetic and with traffic through the
//! caches.

use anyhow::Result;
use std::hint::black_box;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

pub const ROLE: &str = "--neighbour";

/// Runs `work` on a quiet machine, then on a busy one.
pub fn quiet_and_busy(mut work: impl FnMut(&str) -> Result<()>) -> Result<()> {
    work("quiet")?;
    let cores = std::thread::available_parallelism()?.get();
    let start = |_| Ok(Neighbour(Command::new(std::env::current_exe()?).arg(ROLE).spawn()?));
    let _neighbours = (0..cores).map(start).collect::<Result<Vec<_>>>()?;
    work("busy")
}

struct Neighbour(Child);

impl Drop for Neighbour {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn load_a_core() -> Result<()> {
    let parent = std::os::unix::process::parent_id();
    let mut words = vec![1u64; 1 << 20];
    let stretch = || Duration::from_millis(rand::random_range(20..300));
    while std::os::unix::process::parent_id() == parent {
        let end = Instant::now() + stretch();
        while Instant::now() < end {
            words.iter_mut().for_each(|word| {
                *word = word.wrapping_mul(6_364_136_223_846_793_005).rotate_left(9)
            });
            black_box(&mut words);
        }
        std::thread::sleep(stretch());
    }
    Ok(())
}
