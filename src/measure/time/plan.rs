//! Sizes batches, rounds and blocks from what calibration found. It runs nothing.

use super::calibration::Calibration;
use super::cost::Cost;
use super::goal::*;
use super::group::Group;
use super::workers::{Calls, Workers};
use crate::stats::MIN_ROUNDS;

#[derive(Debug, Clone)]
pub struct Plan {
    /// Per variant.
    pub sizes: Vec<Sizes>,
    /// A round's measured batches, per variant.
    pub passes: u64,
    pub rounds_per_block: usize,
    /// Under `--iterations`.
    pub fixed: Option<Fixed>,
    /// The variants run at once, and do not take turns.
    pub shares_core: bool,
    /// The operations of each round, for a case with a pattern. Then no batch is typical.
    pub span_ops: Option<u64>,
    /// One call outlasts the budget.
    pub is_slow: bool,
}

/// All in operations.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sizes {
    pub batch: u64,
    /// Of each instance. The first call is one of them.
    pub warmup: u64,
    /// Of each worker, on an instance that is then dropped.
    pub engine_warmup: u64,
    /// Before each batch, to refill the caches.
    pub lead_in: u64,
    pub is_timed_singly: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Fixed {
    pub ops: u64,
    pub rounds: usize,
}

impl Plan {
    pub fn new(
        group: &Group<impl Workers>,
        found: &Calibration,
        goal: Goal,
        budget: Budget,
    ) -> Self {
        let has = |calls: Calls| group.subjects().any(|subject| subject.calls == calls);
        let (variants, span_ops) = (found.each_cost().count() as f64, found.pattern.span_ops);
        let one_call_each_ns: f64 = found.each_cost().map(|cost| cost.total.at(1)).sum();
        // However small the budget, a call that is over in a moment is worth a warm-up.
        let is_slow = one_call_each_ns > budget.ns.max(2e8) && !has(Calls::OneLoop);

        // Each variant's batch takes about as long as the others'.
        let costs = shared_costs(found, goal.is_for_verdict() || span_ops.is_some());
        let longest_ns = budget.longest_block_ns() / variants;
        let slowest_ns = costs.iter().flatten().map(|cost| cost.total.at(1)).fold(0.0, f64::max);
        let batch_ns = goal
            .batch_ns()
            .max(BATCH_PER_REQUEST * found.request_ns)
            .max(slowest_ns)
            .max(found.least_batch_ns)
            .min(longest_ns);
        // A lead-in would swallow some of a pattern. Where there is one, batches are as long as it.
        let has_lead_in =
            found.cold_batches > 0 && span_ops.is_none() && budget.warmup_ops != Some(0);
        let batch_of = |cost: &Cost| match span_ops {
            Some(ops) if has(Calls::OneLoop) => ops,
            _ if has_lead_in => found.cold_batches * cost.ops_for(batch_ns, longest_ns),
            _ => cost.ops_for(batch_ns, longest_ns),
        };
        let each = |figure: &dyn Fn(&Cost) -> f64| costs.iter().flatten().map(figure).sum::<f64>();
        let pass_ns = each(&|cost| cost.total.at(batch_of(cost)) + found.request_ns);
        let pass_ns = if has_lead_in { 2.0 * pass_ns } else { pass_ns };
        let is_long = each(&|cost| cost.timed.at(batch_of(cost))) >= variants * LONG_BATCH_NS;
        let shares_core = is_long
            && !has_lead_in
            && goal.is_for_verdict()
            && group.has_cpu_clocks()
            && !has(Calls::OneProcess);

        // A round lasts long enough to be worth its new instances, and a block its new workers.
        let cold_ops = found.pattern.cold_ops;
        let warmup_ops = budget.warmup_ops.unwrap_or(cold_ops);
        let renewal_ns = found.renewal_ns + each(&|cost| cost.total.per_op_ns * warmup_ops as f64);

        let per_renewal = if group.has_processes() && goal.is_for_verdict() {
            ROUND_PER_PROCESS
        } else {
            ROUND_PER_RENEWAL
        };
        let round_ns = (per_renewal * renewal_ns).max(goal.least_round_ns());
        let least_batch = costs.iter().flatten().map(batch_of).min().unwrap_or(1);
        let longest_round_ns = match !budget.is_set && group.subjects().any(|own| own.compiles_late)
        {
            true => budget.longest_block_ns().max(variants * COMPILING_ROUND_NS),
            false => budget.longest_block_ns(),
        };
        let passes = match span_ops {
            Some(ops) => ops.div_ceil(least_batch),
            None => ((round_ns / pass_ns) as u64)
                .max(if has_lead_in && goal == Goal::Times { 1 } else { LEAST_PASSES })
                .min((longest_round_ns / pass_ns) as u64)
                .max(1),
        };
        let round_ns = renewal_ns + passes as f64 * pass_ns;
        let placements = group.workers.placements();
        let block_ns = (BLOCK_PER_START * found.start_ns).min(budget.longest_block_ns());
        let rounds_per_block = match placements {
            // Then the placements alternate between blocks, as the order does.
            _ if round_ns * placements as f64 > budget.longest_block_ns() => 1,
            _ if group.renews_workers() || shares_core => placements,
            _ => ((block_ns / round_ns / placements as f64).round() as usize).max(1) * placements,
        };

        let engine_warmup_ns = group.subjects().map(|own| own.engine_warmup_ns).fold(0.0, f64::max);
        let skips_warmup = is_slow || is_long && has(Calls::InstanceEach);
        let sizes_of = |cost: &Cost| {
            let batch = batch_of(cost);
            let settling =
                if span_ops.is_some() { 0 } else { (WARMUP_SHARE * passes as f64) as u64 * batch };
            let warmup = budget.warmup_ops.unwrap_or(if skips_warmup {
                0
            } else {
                1 + cold_ops.max(settling)
            });
            Sizes {
                batch,
                warmup,
                engine_warmup: (engine_warmup_ns / cost.total.per_op_ns) as u64,
                lead_in: if has_lead_in { batch } else { 0 },
                is_timed_singly: cost.timed.per_op_ns >= ALWAYS_SINGLY_NS && !has(Calls::OneLoop),
            }
        };
        let fixed = budget.iterations.map(|ops| {
            let measured_ns = each(&|cost| cost.total.per_op_ns * ops as f64);
            let rounds = match span_ops {
                Some(span_ops) => (ops / span_ops).max(MIN_ROUNDS as u64),
                // As many instances as have a batch worth timing, and the time to make them.
                None => (measured_ns / variants / SINGLE_CALL_NS)
                    .min(budget.ns / renewal_ns)
                    .min(ENOUGH_INSTANCES as f64)
                    .max(measured_ns / (passes as f64 * pass_ns))
                    .max(BLOCKS_PER_BUDGET) as u64,
            };
            Fixed { ops, rounds: rounds.min(ops) as usize }
        });
        let most_per_block =
            fixed.map_or(usize::MAX, |own| (own.rounds / BLOCKS_PER_BUDGET as usize).max(1));
        Self {
            sizes: costs
                .iter()
                .map(|cost| cost.as_ref().map(sizes_of).unwrap_or_default())
                .collect(),
            passes,
            rounds_per_block: rounds_per_block.min(most_per_block),
            fixed,
            shares_core,
            span_ops,
            is_slow,
        }
    }

    /// Each variant's measured operations in a round, and the batches that they come in.
    pub fn round(&self, round: usize) -> (Vec<u64>, u64) {
        let fixed =
            self.fixed.map(|Fixed { ops, rounds }| even_part(ops, rounds as u64, round as u64));
        match fixed.or(self.span_ops) {
            Some(ops) => {
                let largest_batch = self.sizes.iter().map(|own| own.batch).fold(1, u64::max);
                (vec![ops; self.sizes.len()], ops.div_ceil(largest_batch))
            }
            None => (self.sizes.iter().map(|own| self.passes * own.batch).collect(), self.passes),
        }
    }
}

/// Gives variants of like cost, or else all of them, the mean of their costs.
fn shared_costs(found: &Calibration, are_all_alike: bool) -> Vec<Option<Cost>> {
    let ns = |cost: &Cost| cost.total.at(1);
    let mut sorted: Vec<Cost> = found.each_cost().collect();
    sorted.sort_by(|one, other| ns(one).total_cmp(&ns(other)));
    let are_alike =
        |one: &Cost, next: &Cost| are_all_alike || ns(next) <= LIKE_COST_FACTOR * ns(one);
    let shared = |own: Cost| {
        sorted
            .chunk_by(are_alike)
            .find(|alike| ns(&own) <= ns(&alike[alike.len() - 1]))
            .map(Cost::mean)
    };
    found.costs.iter().map(|own| shared((*own)?)).collect()
}

/// Part `index` of `total` split into `parts` that differ by at most one.
pub fn even_part(total: u64, parts: u64, index: u64) -> u64 {
    total / parts + u64::from(index < total % parts)
}
