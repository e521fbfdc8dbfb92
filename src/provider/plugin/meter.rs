//! Tells whether a provider used the network during a call, from the bytes that its process read.
//!
//! Linux counts every byte that a process reads. A provider reads Furrow's requests, whose sizes are
//! known, and the replies of its service. So whatever it read beyond the requests came from there.
//! While calls overlap the count often proves nothing either way, and the meter then says so.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::aws::Observed;

/// More than the framing of one gRPC request, and less than that plus the smallest HTTP response.
const FRAMING: u64 = 160;

pub struct Meter {
    /// `/proc/PID/io`, on a system that has it.
    counters: Option<File>,
    /// The most bytes that the calls begun so far can account for.
    begun: AtomicU64,
    /// The same for the calls that have ended.
    ended: AtomicU64,
}

/// The state of a [`Meter`] just before one request was sent.
pub struct Reading {
    bytes_read: u64,
    ended: u64,
    request: u64,
}

/// A call counts as in flight until this is dropped.
pub(super) struct InFlight<'a>(&'a Meter, u64);

impl Meter {
    pub(super) fn new(pid: Option<u32>) -> Self {
        let counters = pid.and_then(|pid| File::open(format!("/proc/{pid}/io")).ok());
        Self { counters, begun: AtomicU64::new(0), ended: AtomicU64::new(0) }
    }

    /// Every call to the process must be counted, whether or not it is measured.
    pub(super) fn count(&self, request: &[u8]) -> InFlight<'_> {
        let bytes = request.len() as u64 + FRAMING;
        self.begun.fetch_add(bytes, Ordering::Relaxed);
        InFlight(self, bytes)
    }

    pub fn before(&self, request: &[u8]) -> Option<Reading> {
        let ended = self.ended.load(Ordering::Relaxed);
        Some(Reading { bytes_read: self.bytes_read()?, ended, request: request.len() as u64 })
    }

    /// What the process did between `reading` and the reply to its request.
    pub fn since(&self, reading: Reading) -> Option<Observed> {
        let read = self.bytes_read()?.checked_sub(reading.bytes_read)?;
        let overlapping = self.begun.load(Ordering::Relaxed) - reading.ended;
        Some(judge(read, reading.request, overlapping))
    }

    fn bytes_read(&self) -> Option<u64> {
        let mut text = [0; 64];
        let length = self.counters.as_ref()?.read_at(&mut text, 0).ok()?;
        let first_line = str::from_utf8(&text[..length]).ok()?.lines().next()?;
        first_line.strip_prefix("rchar: ")?.parse().ok()
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.ended.fetch_add(self.1, Ordering::Relaxed);
    }
}

/// `overlapping` is what all the calls in flight at the time, this one included, can account for.
fn judge(read: u64, request: u64, overlapping: u64) -> Observed {
    // A count below the request's own size means that this system does not count reads.
    if (request..request + FRAMING).contains(&read) {
        Observed::NoRequest
    } else if read > overlapping {
        Observed::Requests
    } else {
        Observed::Unknown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_count_that_proves_something_is_believed() {
        let (request, alone) = (500, 500 + FRAMING);
        assert_eq!(judge(570, request, alone), Observed::NoRequest);
        assert_eq!(judge(570, request, alone * 10), Observed::NoRequest);
        assert_eq!(judge(900, request, alone), Observed::Requests);
        assert_eq!(judge(900, request, alone * 10), Observed::Unknown);
        assert_eq!(judge(0, request, alone), Observed::Unknown);
    }
}
