use std::{os::fd::OwnedFd, time::Duration};

use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime};
use tokio::io::{Interest, unix::AsyncFd};

/// A steady beat that wakes the thread once each time. tokio's timer wheel wakes it twice, and waking is most of what
/// a quiet agent costs.
pub struct Ticker {
    timer: Option<AsyncFd<OwnedFd>>,
    fallback: tokio::time::Interval,
}

impl Ticker {
    pub fn new(period: Duration) -> Self {
        let start = || {
            let timer =
                timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK).ok()?;
            let period = period.try_into().ok()?;
            timerfd_settime(&timer, TimerfdTimerFlags::empty(), &Itimerspec { it_interval: period, it_value: period })
                .ok()?;
            super::readiness::register(timer)
        };
        Self { timer: start(), fallback: tokio::time::interval(period) }
    }

    pub async fn tick(&mut self) {
        let read = |timer: &OwnedFd| Ok(rustix::io::read(timer, &mut [0; 8])?);
        match &self.timer {
            Some(timer) if timer.async_io(Interest::READABLE, read).await.is_ok() => {}
            _ => drop(self.fallback.tick().await),
        }
    }
}
