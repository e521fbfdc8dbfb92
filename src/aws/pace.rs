//! How fast each account and region may be called. The rate halves when AWS throttles.
//!
//! Some calls to a provider, such as reading `aws_partition`, send no request. No list names them.
//! A kind of call is free from the time that one is seen to send nothing, until one is seen to send.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::{MAX_IDLE, Reach};

/// How many seconds' worth of calls may come at once after a quiet time.
const BURST: f64 = 10.;
/// The least rate, as a share of the full one.
const FLOOR: f64 = 1. / 16.;
/// The seconds from a standstill back to the full rate.
const RECOVERY: f64 = 300.;
/// Calls that were under way together are throttled together, and count once.
const ECHO: Duration = Duration::from_secs(2);

/// How AWS's services say that they throttle.
const THROTTLED: [&str; 5] =
    ["RequestLimitExceeded", "Throttling", "TooManyRequests", "SlowDown", "Rate exceeded"];

/// The paces of all accounts.
pub struct Paces {
    /// Calls a second. Zero means no limit.
    rate: f64,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// With the time of its last use.
    reaches: HashMap<Reach, (Arc<Pace>, Instant)>,
    accounts: HashMap<String, Weak<Pace>>,
}

/// The pace of one account and region. It has no bucket if there is no limit.
pub struct Pace(Option<Mutex<Bucket>>);

/// One call to a provider, from before it is sent until [`Charge::settle`] is told what it did.
pub struct Charge<'a> {
    pace: &'a Pace,
    kind: String,
    /// How long to wait for the token that the call has taken. A free call has taken none.
    pause: Option<Duration>,
}

/// Whether a provider's process sent requests while it answered a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observed {
    NoRequest,
    /// The requests may be those of another call that was in flight at the same time.
    Requests,
    Unknown,
}

struct Bucket {
    full_rate: f64,
    rate: f64,
    /// Below zero while calls wait.
    tokens: f64,
    filled: Instant,
    slowed: Option<Instant>,
    /// The tokens that have been taken and not given back.
    spent: u64,
    /// The kinds of call that sent no request when they were last observed.
    free_kinds: HashSet<String>,
}

/// One run's calls to AWS.
pub struct Traffic {
    paces: Arc<Paces>,
    reaches: Mutex<HashSet<Reach>>,
}

impl Paces {
    pub fn new(calls_a_second: u32) -> Arc<Self> {
        Arc::new(Self { rate: calls_a_second.into(), known: Mutex::default() })
    }

    /// A reach has a pace to itself until STS has said whose account it is in.
    pub fn of(self: &Arc<Self>, reach: &Reach) -> Arc<Pace> {
        let (mut known, now) = (lock(&self.known), Instant::now());
        if let Some((pace, used)) = known.reaches.get_mut(reach) {
            *used = now;
            return pace.clone();
        }
        let pace = Arc::new(Pace((self.rate > 0.).then(|| Bucket::new(self.rate, now).into())));
        known.reaches.retain(|_, (_, used)| used.elapsed() < MAX_IDLE);
        known.reaches.insert(reach.clone(), (pace.clone(), now));
        if self.rate > 0. && reach.can_be_followed {
            tokio::spawn(self.clone().join_account(reach.clone()));
        }
        pace
    }

    async fn join_account(self: Arc<Self>, reach: Reach) -> Option<()> {
        let account = reach.account().await?;
        let Known { reaches, accounts } = &mut *lock(&self.known);
        let (own, _) = reaches.get_mut(&reach)?;
        accounts.retain(|_, pace| pace.strong_count() > 0);
        *own = accounts.entry(account).or_insert(Arc::downgrade(own)).upgrade()?;
        Some(())
    }
}

impl Pace {
    /// Counts one more call, and says how long that should wait.
    pub fn reserve(&self) -> Duration {
        self.0.as_ref().map_or(Duration::ZERO, |bucket| lock(bucket).take(Instant::now()))
    }

    /// Counts one call to a provider, unless calls of its `kind` are known to send no request.
    pub fn charge(&self, kind: String) -> Charge<'_> {
        let bucket = self.0.as_ref().map(lock).filter(|it| !it.free_kinds.contains(&kind));
        Charge { pace: self, pause: bucket.map(|mut it| it.take(Instant::now())), kind }
    }

    /// How many calls have been counted against the limit.
    pub fn counted(&self) -> u64 {
        self.0.as_ref().map_or(0, |bucket| lock(bucket).spent)
    }

    /// Slows down if `error`, a code or a provider's message, says that AWS throttles.
    pub fn heed(&self, error: &str) {
        if let Some(bucket) = &self.0
            && THROTTLED.iter().any(|code| error.contains(code))
            && let Some(rate) = lock(bucket).slow(Instant::now())
        {
            tracing::info!("AWS throttles: slowing to {rate:.1} calls a second in one account");
        }
    }
}

impl Charge<'_> {
    /// How long the call should wait before it is sent.
    pub fn pause(&self) -> Duration {
        self.pause.unwrap_or_default()
    }

    /// Corrects the count by what the call was seen to do. `errors` are those in its reply.
    pub fn settle(self, observed: Observed, errors: impl Iterator<Item = String>) {
        let has_failed = errors.inspect(|error| self.pace.heed(error)).count() > 0;
        let Some(mut bucket) = self.pace.0.as_ref().map(lock) else { return };
        match observed {
            // A call that failed may have stopped before its request, or have had no answer.
            Observed::NoRequest if !has_failed => {
                if self.pause.is_some() {
                    bucket.give_back();
                }
                bucket.free_kinds.insert(self.kind);
            }
            Observed::Requests => {
                if self.pause.is_none() {
                    bucket.take(Instant::now());
                }
                bucket.free_kinds.remove(&self.kind);
            }
            Observed::NoRequest | Observed::Unknown => {}
        }
    }
}

impl Bucket {
    fn new(rate: f64, now: Instant) -> Self {
        let (tokens, free_kinds) = (rate * BURST, HashSet::new());
        Self { full_rate: rate, rate, tokens, filled: now, slowed: None, spent: 0, free_kinds }
    }

    /// How long the caller must wait for its token.
    fn take(&mut self, now: Instant) -> Duration {
        self.fill(now);
        self.tokens -= 1.;
        self.spent += 1;
        Duration::from_secs_f64((-self.tokens / self.rate).max(0.))
    }

    fn give_back(&mut self) {
        self.tokens += 1.;
        self.spent -= 1;
    }

    /// The new rate, unless this is an echo.
    fn slow(&mut self, now: Instant) -> Option<f64> {
        if self.slowed.is_some_and(|then| now - then < ECHO) {
            return None;
        }
        self.fill(now);
        self.rate = (self.rate / 2.).max(self.full_rate * FLOOR);
        (self.tokens, self.slowed) = (self.tokens.min(0.), Some(now));
        Some(self.rate)
    }

    fn fill(&mut self, now: Instant) {
        let seconds = (now - std::mem::replace(&mut self.filled, now)).as_secs_f64();
        self.tokens = (self.tokens + seconds * self.rate).min(self.rate * BURST);
        self.rate = (self.rate + self.full_rate * seconds / RECOVERY).min(self.full_rate);
    }
}

impl Traffic {
    pub fn new(paces: &Arc<Paces>) -> Arc<Self> {
        Arc::new(Self { paces: paces.clone(), reaches: Mutex::default() })
    }

    /// Notes that the run calls `reach`, and says how fast it may.
    pub fn to(&self, reach: Reach) -> Arc<Pace> {
        let pace = self.paces.of(&reach);
        lock(&self.reaches).insert(reach);
        pace
    }

    pub fn reaches(&self) -> HashSet<Reach> {
        lock(&self.reaches).clone()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_past_the_burst_wait_their_turn() {
        let now = Instant::now();
        let mut bucket = Bucket::new(10., now);
        let waits = Vec::from_iter((0..120).map(|_| bucket.take(now).as_millis()));
        assert_eq!([waits[99], waits[100], waits[119]], [0, 100, 2000]);
    }

    #[test]
    fn a_kind_of_call_is_free_only_while_it_is_seen_to_send_nothing() {
        let pace = Pace(Some(Bucket::new(1., Instant::now()).into()));
        (0..100).for_each(|_| _ = pace.reserve());
        let waits = |kind: &str, observed, error: Option<&str>| {
            let charge = pace.charge(kind.into());
            let waits = !charge.pause().is_zero();
            charge.settle(observed, error.map(String::from).into_iter());
            (waits, pace.counted() - 100)
        };
        assert_eq!(waits("local", Observed::Unknown, None), (true, 1));
        assert_eq!(waits("local", Observed::NoRequest, Some("timed out")), (true, 2));
        assert_eq!(waits("local", Observed::NoRequest, None), (true, 2));
        assert_eq!(waits("local", Observed::Unknown, None), (false, 2));
        assert_eq!(waits("other", Observed::Unknown, None), (true, 3));
        assert_eq!(waits("local", Observed::Requests, None), (false, 4));
        assert_eq!(waits("local", Observed::Unknown, None), (true, 5));
    }

    #[test]
    fn throttling_halves_the_rate_down_to_a_floor_and_time_restores_it() {
        let start = Instant::now();
        let mut bucket = Bucket::new(16., start);
        assert_eq!((bucket.slow(start), bucket.slow(start)), (Some(8.), None));
        assert_eq!(bucket.take(start).as_millis(), 125);
        assert_eq!((1..9).filter_map(|n| bucket.slow(start + ECHO * n)).last(), Some(1.));
        bucket.fill(start + Duration::from_mins(6));
        assert_eq!(bucket.rate, 16.);
    }
}
