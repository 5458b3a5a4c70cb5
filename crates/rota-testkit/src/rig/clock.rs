use std::sync::Mutex;

use jiff::Timestamp;
use rota_core::ports::Clock;
use tokio::time::Instant;

/// A wall clock that runs with the runtime's timer, and can be moved apart from it.
pub struct FakeClock(Mutex<(Timestamp, Instant)>);

impl FakeClock {
    pub fn at(time: &str) -> Self {
        Self(Mutex::new((time.parse().unwrap(), Instant::now())))
    }

    /// What a laptop's sleep, or somebody setting the clock, looks like.
    pub fn set(&self, time: &str) {
        self.set_to(time.parse().unwrap());
    }

    pub fn set_to(&self, time: Timestamp) {
        *self.0.lock().unwrap() = (time, Instant::now());
    }

    pub fn jump(&self, seconds: i64) {
        self.set_to(
            Timestamp::from_microsecond(self.now().as_microsecond() + seconds * 1_000_000).unwrap(),
        );
    }
}

impl Clock for FakeClock {
    fn now(&self) -> Timestamp {
        let (then, instant) = *self.0.lock().unwrap();
        Timestamp::from_microsecond(then.as_microsecond() + instant.elapsed().as_micros() as i64)
            .unwrap()
    }
}
