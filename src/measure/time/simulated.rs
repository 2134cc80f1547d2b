//! Made-up workers and a made-up clock, so that tests can drive the whole schedule in milliseconds.

use super::workers::{Calls, Subject, Worker, Workers};
use crate::engine::Renewal;
use crate::os::Pin;
use crate::record::Status;
use crate::stop::Stop;
use crate::worker::protocol::Timing;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use std::cell::RefCell;
use std::rc::Rc;

const START_NS: f64 = 3e6;
const RENEWAL_NS: f64 = 2e5;
const REQUEST_NS: f64 = 3e4;

/// What a variant's calls cost on a perfect machine.
#[derive(Debug, Clone, Copy)]
pub struct Program {
    pub call_ns: f64,
    /// Every so many calls take so much longer.
    pub pause: Option<(u64, f64)>,
    /// The same, at random calls.
    pub random_pause: Option<(u64, f64)>,
    /// Each call takes this much longer than the one before.
    pub growth_ns: f64,
    /// One instance in so many is so many times as slow.
    pub slow_instance: Option<(u32, f64)>,
    /// The first so many calls are so many times as slow.
    pub warmup: Option<(u64, f64)>,
    /// After another variant's turn, so many calls each take so much longer.
    pub refill: Option<(u64, f64)>,
    /// What each batch takes besides its calls.
    pub waking_ns: f64,
    /// What its two placements multiply its time by.
    pub placements: [f64; 2],
    pub wrong_at_call: Option<u64>,
    pub calls: Calls,
    pub renewal: Renewal,
}

impl Program {
    pub fn steady(call_ns: f64) -> Self {
        Self {
            call_ns,
            pause: None,
            random_pause: None,
            growth_ns: 0.0,
            slow_instance: None,
            warmup: None,
            refill: None,
            waking_ns: 0.0,
            placements: [1.0; 2],
            wrong_at_call: None,
            calls: Calls::OfOneInstance,
            renewal: Renewal::Instance,
        }
    }

    /// Of the `ops` calls that follow `made` others.
    fn cost_ns(&self, made: u64, ops: u64) -> f64 {
        let pauses_ns =
            self.pause.map_or(0.0, |(every, ns)| ((made + ops) / every - made / every) as f64 * ns);
        let cold = self.warmup.map_or(0.0, |(calls, factor)| {
            calls.saturating_sub(made).min(ops) as f64 * (factor - 1.0)
        });
        let grown_ns = self.growth_ns * (made as f64 + (ops - 1) as f64 / 2.0);
        (ops as f64 + cold) * self.call_ns + ops as f64 * grown_ns + pauses_ns
    }
}

/// What the machine does to every program. All but the interruptions are standard deviations.
#[derive(Debug, Clone, Copy)]
pub struct Noise {
    pub per_batch: f64,
    pub per_instance: f64,
    pub per_worker: f64,
    /// Of its speed, which wanders over tenths of a second.
    pub drift: f64,
    /// Once in so many nanoseconds on average, it takes up to so many from whoever runs.
    pub interruptions: (f64, f64),
}

impl Noise {
    pub const QUIET: Self = Self {
        per_batch: 0.005,
        per_instance: 0.003,
        per_worker: 0.002,
        drift: 0.02,
        interruptions: (4e6, 4e4),
    };
    pub const SHARED_HOST: Self = Self {
        per_batch: 0.03,
        per_instance: 0.01,
        per_worker: 0.005,
        drift: 0.2,
        interruptions: (2e7, 1e6),
    };
}

struct Machine {
    noise: Noise,
    random: Xoshiro256PlusPlus,
    now_ns: f64,
    log_slowness: f64,
    /// Per variant, the operations of each instance so far.
    lives: Vec<Vec<u64>>,
    /// The variant that ran last, and the calls of its turn.
    turn: (usize, u64),
}

impl Machine {
    fn normal(&mut self) -> f64 {
        // Close enough to normal, and quick in an unoptimised build.
        (0..3).map(|_| self.random.random::<f64>()).sum::<f64>() * 2.0 - 3.0
    }

    fn factor(&mut self, deviation: f64) -> f64 {
        (deviation * self.normal()).exp()
    }

    fn pass(&mut self, ns: f64) {
        const DRIFT_NS: f64 = 2e8;
        let kept = (-ns / DRIFT_NS).exp();
        self.log_slowness = kept * self.log_slowness
            + (1.0 - kept * kept).sqrt() * self.noise.drift * self.normal();
        self.now_ns += ns;
    }

    /// How many events come, where `mean` do on average.
    fn events(&mut self, mean: f64) -> f64 {
        (mean + self.random.random::<f64>()).floor()
    }
}

#[derive(Clone)]
pub struct Simulated {
    programs: Vec<Program>,
    machine: Rc<RefCell<Machine>>,
}

pub struct SimulatedWorker {
    variant: usize,
    program: Program,
    machine: Rc<RefCell<Machine>>,
    worker_factor: f64,
    instance_factor: f64,
    placement: usize,
    made: u64,
}

impl Simulated {
    pub fn new(programs: &[Program], noise: Noise, seed: u64) -> Self {
        let (random, lives) =
            (Xoshiro256PlusPlus::seed_from_u64(seed), vec![Vec::new(); programs.len()]);
        let machine =
            Machine { noise, random, now_ns: 0.0, log_slowness: 0.0, lives, turn: (0, 0) };
        Self { programs: programs.to_vec(), machine: Rc::new(RefCell::new(machine)) }
    }

    /// The operations that each of a variant's instances made.
    pub fn lives(&self, variant: usize) -> Vec<u64> {
        self.machine.borrow().lives[variant].clone()
    }
}

fn timing(ops: u64, ns: f64) -> Timing {
    let ns = ns as u64;
    Timing { ops, ns, wall_ns: ns, cpu_ns: ns, total_ns: ns, ..Timing::default() }
}

impl Workers for Simulated {
    type Worker = SimulatedWorker;

    fn subjects(&self) -> Vec<Result<Subject, Stop>> {
        let subject = |program: &Program| Subject {
            shown: "simulated".into(),
            calls: program.calls,
            renewal: program.renewal,
            lacks_cpu_clock: false,
            engine_warmup_ns: 0.0,
            compiles_late: false,
            first_calls: vec![timing(1, program.cost_ns(0, 1)), timing(1, program.cost_ns(1, 1))],
        };
        self.programs.iter().map(subject).map(Ok).collect()
    }

    fn placements(&self) -> usize {
        2
    }

    fn start(&mut self, variant: usize, placement: usize) -> Result<SimulatedWorker, Stop> {
        let worker_factor = {
            let machine = &mut *self.machine.borrow_mut();
            machine.pass(START_NS);
            machine.factor(machine.noise.per_worker)
        };
        let (program, machine) = (self.programs[variant], Rc::clone(&self.machine));
        let mut worker = SimulatedWorker {
            variant,
            program,
            machine,
            worker_factor,
            instance_factor: 1.0,
            placement,
            made: 0,
        };
        worker.renew(placement).map(|()| worker)
    }

    /// They meet the same machine, and each slows the other.
    fn share_core(&mut self, workers: Vec<SimulatedWorker>, ops: u64) -> Vec<Result<Timing, Stop>> {
        const SLOWDOWN: f64 = 1.3;
        let log_slowness = self.machine.borrow().log_slowness + SLOWDOWN.ln();
        let run = |mut worker: SimulatedWorker| {
            let own = std::mem::replace(&mut self.machine.borrow_mut().log_slowness, log_slowness);
            let timing = worker.batch(ops, false);
            self.machine.borrow_mut().log_slowness = own;
            timing
        };
        let timings = workers.into_iter().map(run).collect();
        self.machine.borrow_mut().pass(START_NS);
        timings
    }

    fn pin(&self) -> Option<Pin> {
        None
    }

    fn now_ns(&self) -> f64 {
        self.machine.borrow().now_ns
    }
}

impl SimulatedWorker {
    fn new_instance(&mut self) {
        let machine = &mut *self.machine.borrow_mut();
        let slowness = match self.program.slow_instance {
            Some((one_in, factor)) if machine.random.random_ratio(1, one_in) => factor,
            _ => 1.0,
        };
        (self.instance_factor, self.made) =
            (slowness * machine.factor(machine.noise.per_instance), 0);
        machine.lives[self.variant].push(0);
    }
}

impl Worker for SimulatedWorker {
    fn renew(&mut self, placement: usize) -> Result<(), Stop> {
        self.placement = placement;
        self.machine.borrow_mut().pass(RENEWAL_NS);
        self.new_instance();
        Ok(())
    }

    fn batch(&mut self, ops: u64, _singly: bool) -> Result<Timing, Stop> {
        let program = self.program;
        let cost_ns = match program.calls {
            Calls::InstanceEach => {
                let call = |_| {
                    self.new_instance();
                    self.instance_factor * program.cost_ns(0, 1)
                };
                (0..ops).map(call).sum()
            }
            Calls::OneLoop | Calls::OneProcess => self.instance_factor * program.cost_ns(0, ops),
            Calls::OfOneInstance => self.instance_factor * program.cost_ns(self.made, ops),
        };
        self.made += ops;
        if program.wrong_at_call.is_some_and(|call| self.made >= call) {
            return Err(Stop::new(Status::Wrong, "wrong"));
        }
        let machine = &mut *self.machine.borrow_mut();
        let Noise { per_batch, interruptions: (every_ns, longest_ns), .. } = machine.noise;
        let pauses_ns = program
            .random_pause
            .map_or(0.0, |(every, ns)| machine.events(ops as f64 / every as f64) * ns);
        let in_turn = if machine.turn.0 == self.variant { machine.turn.1 } else { 0 };
        machine.turn = (self.variant, in_turn + ops);
        let cost_ns = cost_ns
            + program.waking_ns
            + program
                .refill
                .map_or(0.0, |(calls, ns)| calls.saturating_sub(in_turn).min(ops) as f64 * ns);
        // A long batch evens out some of its own noise.
        let noise = machine.factor(per_batch / (cost_ns / 1e6).max(1.0).powf(0.25));
        let own = self.worker_factor * program.placements[self.placement];
        let ns = (cost_ns + pauses_ns) * own * noise * machine.log_slowness.exp();
        let ns = ns
            + machine.events(ns / every_ns)
                * longest_ns
                * (0.25 + machine.random.random::<f64>().powi(3) / 2.0);
        machine.pass(ns + REQUEST_NS);
        if let Some(life) = machine.lives[self.variant].last_mut() {
            *life = self.made;
        }
        Ok(timing(ops, ns))
    }
}
