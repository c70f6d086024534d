//! A fixed schedule. What is late is still timed from when it was due, so a stall counts against everything behind it.

use std::time::{Duration, Instant};

use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime};
use tokio::io::unix::AsyncFd;

#[derive(Clone, Copy)]
pub struct Schedule {
    start: Instant,
    interval: Duration,
}

impl Schedule {
    pub fn from_now(per_second: usize) -> Self {
        Self { start: Instant::now(), interval: Duration::from_secs(1) / per_second as u32 }
    }

    pub fn due(self, ticket: u64) -> Instant {
        self.start + self.interval * ticket as u32
    }

    /// Calls `act` with each ticket from 1 to `last`. It has a timer of its own, as tokio's is a millisecond coarse.
    pub async fn follow(self, last: u64, mut act: impl FnMut(u64)) {
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC).unwrap();
        // SAFETY: an `OwnedFd` stays open and unchanged for as long as the `AsyncFd` owns it.
        #[expect(unsafe_code, reason = "tokio has no safe way to register a descriptor")]
        let timer = unsafe { AsyncFd::register(timer) }.unwrap();
        for ticket in 1..=last {
            while let Some(left) = self.due(ticket).checked_duration_since(Instant::now()).filter(|it| !it.is_zero()) {
                let [it_interval, it_value] = [Duration::ZERO, left].map(|span| span.try_into().unwrap());
                timerfd_settime(&timer, TimerfdTimerFlags::empty(), &Itimerspec { it_interval, it_value }).unwrap();
                timer.readable().await.unwrap().clear_ready();
            }
            act(ticket);
        }
    }
}
