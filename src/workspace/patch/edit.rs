//! One way to give an attribute another value.

use super::splice::Splice;
use crate::addr::Name;
use crate::value::Value;

#[derive(Clone)]
pub struct Edit {
    pub(super) kind: EditKind,
    pub(super) splices: Vec<Splice>,
    /// New values for `spec.vars`.
    pub(super) vars: Vec<(Name, Value)>,
}

/// Edits are tried in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum EditKind {
    /// It changes or removes a value where that is written.
    AtStart,
    /// It adds a key, an argument or a block.
    Addition,
    /// It sets a variable in the manifest, above what the files give it.
    InManifest,
    /// It puts a value in the place of a computed one, or over it.
    Override,
}

impl Edit {
    /// The ways to make several changes at once, given the ways to make each: all at their most
    /// likely places, or all at the places that are nearest to the resource.
    pub(super) fn together(mut parts: Vec<Vec<Self>>) -> Vec<Self> {
        parts.iter_mut().for_each(|ways| ways.sort_by_key(|it| it.kind));
        let join = |choose: fn(&[Self]) -> Option<&Self>| {
            let chosen: Vec<_> = parts.iter().map(|ways| choose(ways)).collect::<Option<_>>()?;
            Some(Self {
                kind: chosen.iter().map(|it| it.kind).max()?,
                splices: chosen.iter().flat_map(|it| it.splices.clone()).collect(),
                vars: chosen.iter().flat_map(|it| it.vars.clone()).collect(),
            })
        };
        match &parts[..] {
            [only] => only.clone(),
            _ => join(<[Self]>::first).into_iter().chain(join(<[Self]>::last)).collect(),
        }
    }
}
