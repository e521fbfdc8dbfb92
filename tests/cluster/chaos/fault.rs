//! What goes wrong in a round. It follows from the seed alone.

use std::time::Duration;

use rand::prelude::*;

use crate::rig::Service::{ApiServer, Cloud, DynamoDb, S3};
use crate::rig::{Failure, Point, Service, Side, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Kill,
    Freeze,
    KillProvider,
    Errors(Service),
    LostReplies(Service),
    Rivals,
}

/// Seeds take these in turn, so any run of this many has every kind.
pub const KINDS: [Kind; 16] = [
    Kind::Freeze,
    Kind::Rivals,
    Kind::Kill,
    Kind::Errors(S3),
    Kind::LostReplies(DynamoDb),
    Kind::Kill,
    Kind::Errors(ApiServer),
    Kind::LostReplies(Cloud),
    Kind::Freeze,
    Kind::KillProvider,
    Kind::Kill,
    Kind::LostReplies(S3),
    Kind::Errors(DynamoDb),
    Kind::Kill,
    Kind::LostReplies(ApiServer),
    Kind::Errors(Cloud),
];

/// Each step, its service, and how often any apply of `main.tf` takes it at least.
const STEPS: [(Step, Service, usize); 9] = [
    (Step::Lock, DynamoDb, 1),
    (Step::Unlock, DynamoDb, 1),
    (Step::DigestWrite, DynamoDb, 2),
    (Step::StateWrite, S3, 2),
    (Step::NamedCreate, Cloud, 2),
    (Step::Create, Cloud, 4),
    (Step::RecordWrite, ApiServer, 5),
    (Step::JournalWrite, ApiServer, 2),
    (Step::StatusWrite, ApiServer, 2),
];

#[derive(Debug)]
pub struct Fault {
    pub kind: Kind,
    pub at: Point,
    /// It strikes an edit that destroys too, and not the first apply.
    pub in_edit: bool,
    pub has_lock_file: bool,
    /// What the request meets, if that is the fault.
    pub failure: Failure,
    /// For how long all of its service then fails likewise.
    pub outage: Duration,
    /// Makes it worse, in a way that depends on the kind.
    pub twist: bool,
}

impl Fault {
    pub fn of(seed: u64) -> Self {
        let (kind, rng) = (KINDS[seed as usize % KINDS.len()], &mut StdRng::seed_from_u64(seed));
        let suits = |(step, service, _): &&(Step, Service, usize)| match kind {
            // The SDK would send any other create again, and no caller could know.
            Kind::LostReplies(Cloud) => *step == Step::NamedCreate,
            Kind::Errors(it) | Kind::LostReplies(it) => *service == it,
            Kind::KillProvider | Kind::Rivals => *service == Cloud,
            // Half of these are a write that comes late, which is what fencing is for.
            Kind::Freeze if seed.is_multiple_of(KINDS.len() as u64) => *step == Step::StateWrite,
            Kind::Kill | Kind::Freeze => true,
        };
        let steps = Vec::from_iter(STEPS.iter().filter(suits));
        let &&(step, service, times) = steps.choose_weighted(rng, |it| it.2.min(3)).unwrap();
        let side = match kind {
            Kind::Errors(Cloud) | Kind::LostReplies(_) => Side::Before,
            Kind::Freeze if step == Step::StateWrite => Side::Before,
            _ => *[Side::Before, Side::After].choose(rng).unwrap(),
        };
        let errors =
            [Failure::ServerError, Failure::ServerError, Failure::Throttled, Failure::Expired];
        let (failure, seconds) = match kind {
            Kind::LostReplies(Cloud) => (Failure::LostReply, 0),
            Kind::LostReplies(_) => (Failure::LostReply, *[0, 2, 12].choose(rng).unwrap()),
            Kind::Errors(_) => (*errors.choose(rng).unwrap(), *[0, 2, 12].choose(rng).unwrap()),
            _ => (Failure::Cut, 0),
        };
        Self {
            kind,
            at: Point(side, step, rng.random_range(1..=times)),
            in_edit: rng.random_ratio(1, 4) && kind != Kind::Rivals,
            has_lock_file: rng.random_ratio(1, 4)
                && kind != Kind::Rivals
                && (service != DynamoDb || step != Step::DigestWrite && kind == Kind::Kill),
            failure,
            outage: Duration::from_secs(seconds),
            twist: rng.random_ratio(2, 5),
        }
    }
}
