//! The variants of one case with their workers, which take every step together.

use super::workers::{Subject, Worker, Workers};
use crate::engine::Renewal;
use crate::measure::turns::Turns;
use crate::os::Pin;
use crate::stop::Stop;
use crate::worker::protocol::Timing;

pub struct Group<W: Workers> {
    pub workers: W,
    pub turns: Turns<Member<W::Worker>>,
    is_threaded: bool,
    pin: Option<Pin>,
}

pub struct Member<W> {
    pub subject: Subject,
    worker: Option<W>,
}

impl<W: Worker> Member<W> {
    pub fn batch(&mut self, ops: u64, singly: bool) -> Result<Timing, Stop> {
        self.worker.as_mut().expect("every round starts with `renew`").batch(ops, singly)
    }
}

impl<W: Workers> Group<W> {
    pub fn new(workers: W) -> Self {
        let member =
            |subject: Result<Subject, Stop>| Ok(Member { subject: subject?, worker: None });
        let turns = Turns::new(workers.subjects().into_iter().map(member));
        let is_threaded = turns.running().any(|member| member.subject.is_threaded());
        Self { workers, turns, is_threaded, pin: None }
    }

    pub fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.turns.running().map(|member| &member.subject)
    }

    /// If one variant uses several threads, all are timed by the wall clock, unpinned.
    pub fn is_threaded(&self) -> bool {
        self.is_threaded
    }

    /// Whether each variant's own time can be told from the time that it waited for a core.
    pub fn has_cpu_clocks(&self) -> bool {
        !self.is_threaded && !self.subjects().any(|subject| subject.lacks_cpu_clock)
    }

    /// Whether a round needs new workers. If one variant does, all get them.
    pub fn renews_workers(&self) -> bool {
        self.subjects().any(|subject| subject.renewal == Renewal::Worker)
    }

    /// Whether each instance is a process of another runtime.
    pub fn has_processes(&self) -> bool {
        self.subjects().all(|subject| subject.renewal == Renewal::Process)
    }

    pub fn has_workers(&self) -> bool {
        self.turns.running().any(|member| member.worker.is_some())
    }

    /// Gives every variant a new instance, and a new worker if it has none.
    pub fn renew(&mut self, placement: usize) {
        if !self.is_threaded && self.pin.is_none() {
            self.pin = self.workers.pin();
        }
        self.turns.pass(|variant, member| match &mut member.worker {
            Some(worker) => worker.renew(placement),
            none => self.workers.start(variant, placement).map(|worker| *none = Some(worker)),
        });
    }

    /// Also lets go of the core, so that the next workers can find a quieter one.
    pub fn end_workers(&mut self) {
        self.turns.pass(|_, member| Ok(member.worker.take().is_some()));
        self.pin = None;
    }

    /// One turn for each variant.
    pub fn pass(
        &mut self,
        mut turn: impl FnMut(usize, &mut Member<W::Worker>) -> Result<Timing, Stop>,
    ) -> Vec<Option<Timing>> {
        // If one variant's times include waiting for a core, all must.
        let is_by_wall = !self.has_cpu_clocks();
        self.turns.pass(|variant, member| {
            let timing = turn(variant, member)?;
            Ok(Timing { ns: if is_by_wall { timing.wall_ns } else { timing.ns }, ..timing })
        })
    }

    /// One batch of each variant, all at once on one core. It ends their workers.
    pub fn pass_on_shared_core(&mut self, ops: u64) -> Vec<Option<Timing>> {
        let mut workers = Vec::new();
        self.turns.pass(|_, member| {
            workers.extend(member.worker.take());
            Ok(())
        });
        // Both passes go in the same order.
        let mut timings = self.workers.share_core(workers, ops).into_iter();
        self.pass(|_, _| timings.next().expect("every worker has a result"))
    }
}
