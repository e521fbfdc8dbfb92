//! How long to wait before something that failed is tried again. Every retry in Furrow uses this.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// A series of pauses, each twice as long as the one before, up to a longest pause.
///
/// Pass it to [`backon::Retryable::retry`], or take the pauses from it and wait yourself.
#[derive(Clone, Copy, Debug)]
pub struct BackOff(ExponentialBuilder);

impl BackOff {
    /// The series never ends, unless [`Self::retries`] limits it.
    pub const fn new(first: Duration, longest: Duration) -> Self {
        let series = ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest);
        Self(series.without_max_times())
    }

    /// Ends the series after this many pauses, which allows one attempt more than that.
    pub const fn retries(self, count: usize) -> Self {
        Self(self.0.with_max_times(count))
    }

    /// The pause that follows this many failures in a row. Zero failures count as one.
    pub fn after(self, failures: u32) -> Duration {
        // By then any series has reached its longest pause.
        const DOUBLINGS: u32 = 64;
        let pauses = self.build().take(failures.clamp(1, DOUBLINGS) as usize);
        pauses.last().unwrap_or_default()
    }
}

impl BackoffBuilder for BackOff {
    type Backoff = ExponentialBackoff;

    fn build(self) -> ExponentialBackoff {
        self.0.build()
    }
}

/// `pause` and up to a fifth more, so that those who failed together do not return together.
pub fn jittered(pause: Duration) -> Duration {
    pause.mul_f64(rand::random_range(1.0..1.2))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SERIES: BackOff = BackOff::new(Duration::from_secs(2), Duration::from_secs(10));

    #[test]
    fn pauses_double_up_to_the_longest() {
        let pauses = [0, 1, 2, 3, 4, u32::MAX].map(|failures| SERIES.after(failures).as_secs());
        assert_eq!(pauses, [2, 2, 4, 8, 10, 10]);
    }

    #[test]
    fn a_limited_series_ends() {
        assert_eq!(SERIES.retries(3).build().count(), 3);
    }
}
