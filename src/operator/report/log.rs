//! A run's log, as its users read it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::workspace::text::shorten;

/// How many bytes from the end of the log are kept.
const MAX_LOG: usize = 256 << 10;
pub const MAX_LINE: usize = 4096;

/// Clones write to the same log.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Lines>>);

#[derive(Default)]
struct Lines {
    kept: VecDeque<String>,
    bytes: usize,
    dropped: usize,
}

impl Log {
    /// Adds `text`, which must be masked already, with the time before each line.
    pub fn say(&self, text: &str) {
        let (now, lines) = (jiff::Timestamp::now(), &mut *self.lines());
        for line in text.lines() {
            let line = format!("{now:.0} {}\n", shorten(line, MAX_LINE));
            lines.bytes += line.len();
            lines.kept.push_back(line);
        }
        while lines.bytes > MAX_LOG
            && let Some(oldest) = lines.kept.pop_front()
        {
            lines.bytes -= oldest.len();
            lines.dropped += oldest.len();
        }
    }

    /// Passes what is kept through `mask`, for secrets that came to be known after it was said.
    pub fn mask(&self, mask: impl Fn(&str) -> String) {
        let lines = &mut *self.lines();
        for line in &mut lines.kept {
            let (time, text) = line.split_once(' ').unwrap_or(("", line));
            *line = format!("{time} {}", mask(text));
        }
        lines.bytes = lines.kept.iter().map(String::len).sum();
    }

    /// What is kept, and how many bytes came before it.
    pub fn tail(&self) -> (String, usize) {
        let lines = self.lines();
        (lines.kept.iter().map(String::as_str).collect(), lines.dropped)
    }

    /// The length of everything that was ever added, in bytes.
    pub fn length(&self) -> usize {
        let lines = self.lines();
        lines.bytes + lines.dropped
    }

    fn lines(&self) -> MutexGuard<'_, Lines> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_is_kept_and_the_rest_is_counted() {
        let log = Log::default();
        (0..20_000).for_each(|n| log.say(&format!("line {n}")));
        let (tail, dropped) = log.tail();
        assert!(tail.len() <= MAX_LOG && tail.ends_with("Z line 19999\n") && dropped > 0);
        assert_eq!(tail.len() + dropped, log.length());
    }
}
