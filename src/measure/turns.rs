//! The one loop in which variants take turns, so that all meet the same noise.

use crate::stop::Stop;

/// A worker per variant. One that fails drops out, and the others go on.
pub struct Turns<W> {
    workers: Vec<Result<W, Stop>>,
    order: Vec<usize>,
}

impl<W> Turns<W> {
    pub fn new(workers: impl IntoIterator<Item = Result<W, Stop>>) -> Self {
        let workers: Vec<_> = workers.into_iter().collect();
        Self { order: (0..workers.len()).collect(), workers }
    }

    /// Over twice as many rounds as there are workers, each comes in every place equally often,
    /// and before and after every other.
    pub fn order_for(&mut self, round: usize) {
        let count = self.workers.len();
        self.order = (0..count).map(|place| (place + round / 2) % count).collect();
        if round % 2 == 1 {
            self.order.reverse();
        }
    }

    /// Gives every worker one turn. The results are in the order of the variants.
    pub fn pass<T>(
        &mut self,
        mut turn: impl FnMut(usize, &mut W) -> Result<T, Stop>,
    ) -> Vec<Option<T>> {
        let mut results: Vec<Option<T>> = self.workers.iter().map(|_| None).collect();
        for &variant in &self.order {
            if let Ok(worker) = &mut self.workers[variant] {
                match turn(variant, worker) {
                    Ok(result) => results[variant] = Some(result),
                    Err(stop) => self.workers[variant] = Err(stop),
                }
            }
        }
        results
    }

    pub fn workers(&self) -> &[Result<W, Stop>] {
        &self.workers
    }

    pub fn running(&self) -> impl Iterator<Item = &W> {
        self.workers.iter().flatten()
    }

    pub fn into_workers(self) -> Vec<Result<W, Stop>> {
        self.workers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_worker_takes_every_place_equally_often() {
        for count in 1..7 {
            let mut turns = Turns::new((0..count).map(|_| Ok(vec![0; count])));
            for round in 0..2 * count {
                let mut places = 0..;
                turns.order_for(round);
                turns.pass(|_, taken| Ok(places.next().map(|place| taken[place] += 1)));
            }
            assert!(turns.running().flatten().all(|times| *times == 2));
        }
    }

    #[test]
    fn one_failure_leaves_the_others_going() {
        let mut turns = Turns::new([Ok(1), Ok(2), Ok(3)]);
        turns.pass(|variant, _| if variant == 1 { Err(Stop::skipped("no")) } else { Ok(()) });
        assert_eq!(turns.pass(|_, own| Ok(*own)), [Some(1), None, Some(3)]);
    }
}
