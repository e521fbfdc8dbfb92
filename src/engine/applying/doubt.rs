//! Whether a create that failed, and gave back no object, may have made one all the same.
//!
//! The protocol has no way to say. But a provider that loses a reply either gives up, or tries
//! again and finds its own object in the way. One that fails while it waits for the object, or reads
//! it back, often returns no state. Its message shows which. Where the object in the way may be
//! somebody else's, [`super::namesake`] looks further.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use crate::diag::{Diagnostic, Diagnostics};

const IN_THE_WAY: &str = r"already ?(exists?|owned|associated|attached|been|in ?use|taken)|\.duplicate|duplicate\w+|ResourceInUse|Conflict|StatusCode: 409";
/// S3 answers so only if the bucket is another account's. For our own it says `BucketAlreadyOwnedByYou`.
const SOMEBODY_ELSES: &str = r"\bBucketAlreadyExists\b";
const AFTERWARDS: &str = r"waiting for|unexpected state|after creat|\breading [^:]*\(";
const UNHEARD: &str = r"StatusCode: (0|200|500|502|504)\b|request send failed|connection reset|broken pipe|\bEOF\b|time[d ]*out|deadline exceeded|cancell?ed";
/// These come with a status of 500 and up, but say that nothing was done.
const TURNED_AWAY: &str =
    r"Throttl|RequestLimitExceeded|SlowDown|TooManyRequests|Insufficient\w*Capacity";

static PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [IN_THE_WAY, SOMEBODY_ELSES, AFTERWARDS, UNHEARD, TURNED_AWAY].map(|pattern| {
        RegexBuilder::new(pattern).case_insensitive(true).build().expect("the pattern is valid")
    })
});

pub(super) fn may_have_made(errors: &Diagnostics) -> bool {
    let [in_the_way, somebody_elses, afterwards, unheard, turned_away] = &*PATTERNS;
    errors.errors().map(text).any(|text| {
        in_the_way.is_match(&text) && !somebody_elses.is_match(&text)
            || afterwards.is_match(&text)
            || unheard.is_match(&text) && !turned_away.is_match(&text)
    })
}

/// Whether all that the provider reports is that another object is in the way.
pub(super) fn is_name_taken(errors: &Diagnostics) -> bool {
    let [in_the_way, _, afterwards, ..] = &*PATTERNS;
    errors.errors().map(text).all(|text| in_the_way.is_match(&text) && !afterwards.is_match(&text))
}

fn text(error: &Diagnostic) -> String {
    format!("{} {}", error.summary, error.detail)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_reply_leaves_doubt_and_a_plain_refusal_does_not() {
        let doubts = |text: &str| may_have_made(&Diagnostic::error(text).into());
        for text in [
            "StatusCode: 409, EntityAlreadyExists: Role with name web already exists.",
            "StatusCode: 400, api error InvalidGroup.Duplicate",
            "StatusCode: 400, ResourceInUseException",
            "BucketAlreadyOwnedByYou",
            "exceeded maximum number of attempts, 3, StatusCode: 0, request send failed: EOF",
            "StatusCode: 502, Bad Gateway",
            "context canceled",
            "waiting for Guardrail (g-1) create: unexpected state 'FAILED'",
            "waiting for Endpoint (e-1) create: Throttling: Rate exceeded",
            "reading Endpoint (e-1): StatusCode: 403, AccessDenied",
        ] {
            assert!(doubts(text), "{text}");
        }
        for text in [
            "StatusCode: 403, AccessDenied",
            "StatusCode: 400, InvalidSubnet.Range: The CIDR is invalid",
            "StatusCode: 400, VpcLimitExceeded",
            "StatusCode: 500, InsufficientInstanceCapacity",
            "StatusCode: 503, RequestLimitExceeded",
            "StatusCode: 409, BucketAlreadyExists: The requested bucket name is not available",
            "open /out/f: permission denied",
        ] {
            assert!(!doubts(text), "{text}");
        }
    }
}
