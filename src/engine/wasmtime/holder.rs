//! What core modules and components have in common: their code, and the store of the live instance.

use super::compiler::{Artefact, Loader};
use super::world::{self, Host, World};
use super::{collector, layout, phases};
use crate::worker::protocol::{Ask, Counts, Encoded, Fault, Job, Request, Survey, WirePath};
use crate::worker::sampler;
use anyhow::Context;
use std::collections::VecDeque;
use std::ops::Range;
use wasmtime::Store;

/// While replaced copies of the code live, the next cannot get their addresses, and so meets the
/// processor's predictors anew.
const KEPT_COPIES: usize = 4;

/// `L` is what has been looked up for the code, once for all its instances.
pub struct Holder<A, L> {
    pub loader: Loader,
    world: World,
    module: WirePath,
    code: Option<(A, L)>,
    replaced: VecDeque<A>,
    store: Option<Store<Host>>,
    /// By the instances that are gone.
    earlier: Counts,
    /// Each operation makes a new instance, and that is part of its time.
    pub times_instances: bool,
    /// Each call gets a new instance before it is timed.
    pub renews_before_call: bool,
}

impl<A: Artefact, L> Holder<A, L> {
    pub fn new(job: &Job, module: &WirePath, loader: Loader, world: World) -> Self {
        Self {
            loader,
            world,
            module: module.clone(),
            code: None,
            replaced: VecDeque::new(),
            store: None,
            earlier: Counts::NONE,
            times_instances: job.times_instances,
            renews_before_call: job.drive.is_command() && !job.times_instances,
        }
    }

    /// Drops any instance.
    pub fn load(
        &mut self,
        recompile: bool,
        link: impl FnOnce(&A) -> Result<L, Fault>,
    ) -> Result<(), Fault> {
        self.take_store();
        if recompile || self.code.is_none() {
            self.code = None;
            let code: A = self.loader.load(&self.module)?;
            sampler::note_wasm_code(code.text());
            self.code = Some((code.clone(), link(&code)?));
        }
        Ok(())
    }

    fn take_store(&mut self) -> Option<Store<Host>> {
        self.earlier = self.counts();
        self.store.take()
    }

    /// The last instance goes first, so that the parent can sample each one's memory.
    pub fn renew_store(&mut self) -> Result<(), Fault> {
        self.take_store();
        self.store = Some(self.world.store(&self.loader.engine, self.earlier.clone())?);
        Ok(())
    }

    #[inline]
    pub fn live(&mut self) -> Result<(&mut Store<Host>, &A, &L), Fault> {
        let (store, (code, linked)) =
            self.store.as_mut().zip(self.code.as_ref()).context("nothing is loaded")?;
        Ok((store, code, linked))
    }

    pub fn counts(&mut self) -> Counts {
        self.store.as_mut().map_or_else(|| self.earlier.clone(), world::counts)
    }

    pub fn survey(&mut self, memories: Option<Vec<Range<u64>>>) -> Result<Survey, Fault> {
        let (store, code, _) = self.live()?;
        let code = code.image_range();
        Ok(Survey {
            memories,
            code: Some(code.start.addr() as u64..code.end.addr() as u64),
            table_bytes: store.data().table_elements.saturating_mul(size_of::<usize>() as u64),
            gc_heap_bytes: store.gc_heap_capacity() as u64,
            collections: collector::collections(),
        })
    }

    pub fn answer(&mut self, request: Request) -> Encoded {
        let (loader, module) = (&self.loader, &self.module);
        match request {
            Request::Replace(asked) => {
                self.take_store();
                self.replaced.extend(self.code.take().map(|(code, _)| code));
                self.replaced.drain(..self.replaced.len().saturating_sub(KEPT_COPIES));
                self.module = asked.module.clone();
                asked.reply(Ok(()))
            }
            Request::Seed(asked) => {
                self.world.seed = asked.seed;
                asked.reply(Ok(()))
            }
            Request::KeepInstance(asked) => {
                // It is to live as long as the worker does.
                std::mem::forget(self.take_store());
                asked.reply(Ok(()))
            }
            Request::LayOut(asked) => asked.reply(layout::of::<A>(loader, module, &asked.calls)),
            Request::TimePhase(asked) => {
                asked.reply(phases::time::<A>(loader, module, asked.phase))
            }
            Request::TimePasses(asked) => asked.reply(phases::time_passes::<A>(loader, module)),
            other => other.unsupported(),
        }
    }
}
