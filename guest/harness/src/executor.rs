//! Runs futures that need nothing but to be polled.

use crate::timer::skip;
use std::future::Future;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

pub(crate) const NEEDS_REACTOR: &str =
    "its future needs an async runtime's reactor, and wasmbench runs none";

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub struct Executor {
    woken: Arc<Woken>,
    waker: Waker,
}

impl Default for Executor {
    fn default() -> Self {
        let woken = Arc::<Woken>::default();
        Self { waker: Arc::clone(&woken).into(), woken }
    }
}

impl Executor {
    #[inline]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let mut future = std::pin::pin!(future);
        loop {
            match future.as_mut().poll(&mut Context::from_waker(&self.waker)) {
                Poll::Ready(output) => return output,
                Poll::Pending if self.woken.0.swap(false, Ordering::Relaxed) => {}
                Poll::Pending => {
                    skip(NEEDS_REACTOR);
                    panic!("{NEEDS_REACTOR}");
                }
            }
        }
    }
}
