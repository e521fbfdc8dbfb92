//! Leaving a forge alone for as long as it has asked.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use tokio::time::Instant;

use super::Error;

/// For a forge that does not say how long.
const USUAL_WAIT: Duration = Duration::from_secs(60);
/// No forge counts over a longer window, so a wrong header cannot silence a client for good.
const LONGEST_WAIT: Duration = Duration::from_secs(60 * 60);

#[derive(Default)]
pub struct RateLimit {
    until: Mutex<Option<Instant>>,
}

impl RateLimit {
    /// Fails while no request may be sent.
    pub fn check(&self) -> Result<(), Error> {
        let until = *self.until.lock().unwrap_or_else(PoisonError::into_inner);
        match until.map(|it| it.saturating_duration_since(Instant::now())) {
            Some(wait) if !wait.is_zero() => Err(Error::RateLimited { wait }),
            _ => Ok(()),
        }
    }

    /// Fails, and starts the wait, if this refusal is a rate limit.
    pub fn note(
        &self,
        status: StatusCode,
        headers: &HeaderMap,
        message: &str,
    ) -> Result<(), Error> {
        let Some(wait) = asked_wait(status, headers, message) else { return Ok(()) };
        let mut until = self.until.lock().unwrap_or_else(PoisonError::into_inner);
        *until = until.max(Some(Instant::now() + wait));
        Err(Error::RateLimited { wait })
    }
}

fn asked_wait(status: StatusCode, headers: &HeaderMap, message: &str) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let either = |name: &str| header(&format!("x-{name}")).or(header(name));
    let date = |text: &str| Some(DateTimeParser::new().parse_timestamp(text).ok()?.as_second());
    // Times are compared by the forge's clock, which may differ from ours.
    let now = header("date").and_then(date).unwrap_or_else(|| Timestamp::now().as_second());
    let retry_after = header("retry-after")
        .and_then(|text| text.parse().ok().or_else(|| Some(date(text)?.saturating_sub(now))));
    // GitHub sends the time of the reset with every reply, also with an ordinary 403.
    let is_used_up = either("ratelimit-remaining") == Some("0");
    let reset = either("ratelimit-reset").filter(|_| is_used_up);
    let reset = reset.and_then(|text| Some(text.parse::<i64>().ok()?.saturating_sub(now)));
    let has_signs = is_used_up || retry_after.is_some() || message.contains("rate limit");
    (status == 429 || (status == 403 && has_signs)).then(|| match retry_after.or(reset) {
        Some(seconds) => Duration::from_secs(seconds.max(1).unsigned_abs()).min(LONGEST_WAIT),
        None => USUAL_WAIT,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(status: u16, headers: &[(&'static str, &str)], message: &str) -> Option<u64> {
        let headers = [("date", "Thu, 01 Jan 1970 00:01:40 GMT")].iter().chain(headers);
        let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        asked_wait(status.try_into().unwrap(), &headers.collect(), message).map(|it| it.as_secs())
    }

    #[test]
    fn the_wait_is_read_from_the_headers() {
        let reset = ("x-ratelimit-reset", "400");
        assert_eq!(wait(429, &[], ""), Some(60));
        assert_eq!(wait(403, &[("retry-after", "7")], ""), Some(7));
        assert_eq!(wait(429, &[("retry-after", "Thu, 01 Jan 1970 00:02:00 GMT")], ""), Some(20));
        assert_eq!(wait(429, &[("retry-after", "-5")], ""), Some(1));
        assert_eq!(wait(429, &[("retry-after", "9223372036854775807")], ""), Some(3600));
        assert_eq!(wait(403, &[("x-ratelimit-remaining", "0"), reset], ""), Some(300));
        assert_eq!(wait(403, &[reset], "You have exceeded a secondary rate limit."), Some(60));
        assert_eq!(wait(403, &[("x-ratelimit-remaining", "9"), reset], "Forbidden"), None);
    }

    #[tokio::test(start_paused = true)]
    async fn calls_are_refused_until_the_wait_is_over() {
        let limit = RateLimit::default();
        assert!(limit.note(StatusCode::TOO_MANY_REQUESTS, &HeaderMap::new(), "").is_err());
        tokio::time::advance(USUAL_WAIT / 2).await;
        assert_eq!(limit.check().unwrap_err().retry_after(), Some(USUAL_WAIT / 2));
        tokio::time::advance(USUAL_WAIT / 2).await;
        assert!(limit.check().is_ok());
    }
}
