//! A wasmbench case. `wasmbench-guest/src/lib.rs` says what else a case can do.

use wasmbench_guest::{case, Bencher};

wasmbench_guest::count_allocations!();

fn count_primes(limit: usize) -> u32 {
    let mut composite = vec![false; limit];
    let mut primes = 0;
    for i in 2..limit {
        if !composite[i] {
            primes += 1;
            let mut multiple = 2 * i;
            while multiple < limit {
                composite[multiple] = true;
                multiple += i;
            }
        }
    }
    primes
}

/// What this returns is checked against the `.result` files. After a change, write them anew with
/// `wasmbench check --bless`.
#[case(sizes = [1000, 100_000], items = size)]
fn sieve(b: &mut Bencher, size: usize) -> u32 {
    // Set-up goes here, outside the timer.
    b.iter(|| count_primes(size))
}
