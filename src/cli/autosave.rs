//! Keeps the output files up to date while cases run, in case we are killed outright.

use super::labels::now;
use crate::analysis::ratio;
use crate::record::{self, Record};
use crate::report::Output;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const LEAST_PAUSE: Duration = Duration::from_millis(100);
/// So many times as long as writing took.
const PAUSE_PER_WRITE: u32 = 20;

/// It writes on a thread of its own, so that a case that never ends holds back no other.
pub struct Autosave(Option<(Sender<record::Case>, JoinHandle<()>)>);

impl Autosave {
    pub fn start(record: &Record, outputs: &[Output], verbose: bool) -> Self {
        let outputs: Vec<Output> =
            outputs.iter().filter(|own| own.is_replaceable()).cloned().collect();
        Self((!outputs.is_empty()).then(|| {
            let ((sender, cases), record) = (mpsc::channel(), record.clone());
            (sender, std::thread::spawn(move || keep_writing(record, &cases, &outputs, verbose)))
        }))
    }

    pub fn add(&self, case: &record::Case) {
        if let Some((sender, _)) = &self.0 {
            // The thread ends only after us.
            let _ = sender.send(case.clone());
        }
    }
}

impl Drop for Autosave {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

fn keep_writing(
    mut record: Record,
    cases: &Receiver<record::Case>,
    outputs: &[Output],
    verbose: bool,
) {
    let mut due = Instant::now();
    while let Ok(case) = cases.recv() {
        record.cases.push(case);
        loop {
            match cases.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Ok(case) => record.cases.push(case),
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
        let started = Instant::now();
        record.cases.sort_by(|a, b| a.name.cmp(&b.name));
        (record.geomeans, record.finished) = (ratio::geomeans(&record.cases), now());
        // A failure here will show again at the end.
        outputs.iter().for_each(|output| drop(output.write(&record, verbose)));
        due = Instant::now() + LEAST_PAUSE.max(PAUSE_PER_WRITE * started.elapsed());
    }
}
