//! What the timer tells those that follow it.

/// What the timer has just done.
#[derive(Debug, Clone, Copy, serde::Serialize, serde::Deserialize)]
pub enum Tick {
    CallBegan,
    Started,
    Stopped,
    Restarted,
    CallEnded,
}

impl Tick {
    pub fn leaves_timer_running(self) -> bool {
        matches!(self, Self::Started | Self::Restarted)
    }
}
