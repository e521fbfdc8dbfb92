//! Whether windows are open, and when they open next.

use super::policy;
use crate::policy::windows::closed;

/// Each case is a time in UTC, and `open`, `never` or the next opening. Each text is one policy's.
#[track_caller]
fn check(windows: &[&str], cases: &[(&str, &str)]) {
    let policies =
        Vec::from_iter(windows.iter().map(|it| policy("p", &format!("windows: [{it}]"))));
    assert!(policies.iter().all(|it| it.errors().is_empty()));
    for (now, expected) in cases {
        let found =
            match closed(&policies, format!("{now}Z").parse().unwrap()).map(|it| it.opens_at) {
                None => "open".into(),
                Some(None) => "never".into(),
                Some(Some(time)) => time.strftime("%Y-%m-%dT%H:%M").to_string(),
            };
        assert_eq!(found, *expected, "at {now}");
    }
}

const OFFICE: &str =
    "{kind: Allow, days: [Mon, Tue, Wed, Thu], start: '09:00', end: '17:00', timeZone: Asia/Seoul}";

#[test]
fn an_allow_window_closes_all_other_times() {
    // 1 February 2027 is a Monday, and Seoul is nine hours ahead.
    let cases = [
        ("2027-01-31T23:59:59", "2027-02-01T00:00"),
        ("2027-02-01T00:00", "open"),
        ("2027-02-01T07:59:59", "open"),
        ("2027-02-01T08:00", "2027-02-02T00:00"),
        ("2027-02-04T08:00", "2027-02-08T00:00"),
    ];
    check(&[OFFICE], &cases);
}

#[test]
fn a_deny_window_wins() {
    let freeze = "{kind: Deny, from: '2027-02-02T03:00:00Z', until: '2037-02-06T00:00:00Z'}";
    let cases = [("2027-02-02T02:59", "open"), ("2027-02-02T03:00", "2037-02-09T00:00")];
    check(&[&format!("{OFFICE}, {freeze}")], &cases);
    check(&[OFFICE, freeze], &cases);
    check(&["{kind: Deny}"], &[("2027-02-02T03:00", "never")]);
    let over = "{kind: Allow, until: '2027-01-01T00:00:00Z'}";
    check(&[over], &[("2026-12-31T00:00", "open"), ("2027-01-01T00:00", "never")]);
}

#[test]
fn one_policy_does_not_open_another() {
    let (early, late) = ("{kind: Allow, end: '10:00'}", "{kind: Allow, start: '09:00'}");
    check(&[&format!("{early}, {late}")], &[("2027-02-01T03:00", "open")]);
    check(&[early, late], &[("2027-02-01T03:00", "2027-02-01T09:00")]);
    check(&[early, "{kind: Allow, start: '11:00'}"], &[("2027-02-01T03:00", "never")]);
}

#[test]
fn a_window_over_midnight_belongs_to_the_day_on_which_it_starts() {
    let cases = [
        ("2027-02-05T01:00", "2027-02-05T22:00"),
        ("2027-02-05T23:00", "open"),
        ("2027-02-06T01:59", "open"),
        ("2027-02-06T23:00", "2027-02-12T22:00"),
    ];
    check(&["{kind: Allow, days: [Fri], start: '22:00', end: '02:00'}"], &cases);
}

#[test]
fn windows_follow_the_clock_through_daylight_saving() {
    let window = |start, end| {
        format!("{{kind: Allow, start: '{start}', end: '{end}', timeZone: America/New_York}}")
    };
    // On 14 March the clock goes from 02:00 to 03:00, at 07:00 in UTC.
    check(&[&window("09:00", "10:00")], &[("2027-03-13T15:00", "2027-03-14T13:00")]);
    check(&[&window("02:30", "04:00")], &[("2027-03-14T06:00", "2027-03-14T07:00")]);
    check(&[&window("02:00", "03:00")], &[("2027-03-14T06:00", "2027-03-15T06:00")]);
    // On 7 November it goes from 02:00 back to 01:00, at 06:00 in UTC.
    let cases = [("2027-11-07T05:15", "open"), ("2027-11-07T05:45", "2027-11-07T06:00")];
    check(&[&window("01:00", "01:30")], &cases);
}
