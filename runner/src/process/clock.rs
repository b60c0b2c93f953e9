//! Time that passes only while the worker is awake.
//!
//! No clock of the system stands still for a suspended process. So a thread looks at the clocks several
//! times a second, and a long gap between two looks is time asleep.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

const BEAT: Duration = Duration::from_millis(200);
const LONGEST_WAKING_GAP: Duration = Duration::from_millis(800);

struct Clock {
    last_look: Instant,
    /// The daemon goes by the wall clock, which also runs while the machine sleeps.
    last_look_by_wall: SystemTime,
    awake: Duration,
    untold_sleep: Duration,
}

static CLOCK: LazyLock<Mutex<Clock>> = LazyLock::new(|| {
    thread::spawn(|| {
        loop {
            thread::sleep(BEAT);
            look(|_| ());
        }
    });
    Mutex::new(Clock {
        last_look: Instant::now(),
        last_look_by_wall: SystemTime::now(),
        awake: Duration::ZERO,
        untold_sleep: Duration::ZERO,
    })
});

/// Whichever thread wakes first notices the gap.
fn look<T>(read: impl FnOnce(&mut Clock) -> T) -> T {
    let mut clock = CLOCK.lock().unwrap_or_else(PoisonError::into_inner);
    let (now, now_by_wall) = (Instant::now(), SystemTime::now());
    let gap = now.duration_since(clock.last_look);
    clock.awake += if gap > LONGEST_WAKING_GAP { BEAT } else { gap };
    let gap_by_wall = now_by_wall.duration_since(clock.last_look_by_wall).unwrap_or_default();
    if gap_by_wall > LONGEST_WAKING_GAP {
        clock.untold_sleep += gap_by_wall - BEAT;
    }
    (clock.last_look, clock.last_look_by_wall) = (now, now_by_wall);
    read(&mut clock)
}

/// As `Instant`, without the time asleep.
#[derive(Clone, Copy)]
pub struct AwakeInstant(Duration);

impl AwakeInstant {
    pub fn now() -> Self {
        Self(look(|clock| clock.awake))
    }

    pub fn elapsed(self) -> Duration {
        Self::now().0 - self.0
    }
}

/// How long the worker was asleep since the last call.
pub fn take_time_asleep() -> Duration {
    look(|clock| std::mem::take(&mut clock.untold_sleep))
}
