//! The name under which a process holds a Lease. It lets an operator tell that an earlier one in the
//! same pod has ended, so that the Lease need not run out first.
//!
//! Each operator binds an abstract socket under its identity, which the kernel frees when it dies
//! and keeps while it is only stopped. A pod's containers share those names across restarts.

use std::os::unix::net::UnixDatagram;

use crate::workspace::digest::short_digest;

pub struct ProcessIdentity {
    /// It has the form `HOST_SCOPE_RANDOM`.
    pub name: String,
    /// Absent where the system has no such sockets.
    bound: Option<UnixDatagram>,
}

impl ProcessIdentity {
    pub fn new() -> Self {
        let random = hex::encode(rand::random::<[u8; 6]>());
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let scope = scope();
        let bound = scope.as_ref().and_then(|_| bind(&random));
        // A process that bound nothing must not look as if it had, and died.
        let scope = scope.filter(|_| bound.is_some()).unwrap_or("nowhere".into());
        Self { name: format!("{host}_{scope}_{random}"), bound }
    }

    /// True only if the process with this identity has certainly ended.
    pub fn has_ended(&self, identity: &str) -> bool {
        let (Some((here, _)), Some((there, name))) =
            (self.name.rsplit_once('_'), identity.rsplit_once('_'))
        else {
            return false;
        };
        self.bound.is_some() && here == there && bind(name).is_some()
    }
}

/// A digest of what abstract sockets are shared within: this boot of the kernel, and this network
/// namespace.
fn scope() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(short_digest(&boot, std::fs::read_link("/proc/self/ns/net").ok()?.to_str()?))
}

#[cfg(target_os = "linux")]
fn bind(name: &str) -> Option<UnixDatagram> {
    use std::os::linux::net::SocketAddrExt;
    let address =
        std::os::unix::net::SocketAddr::from_abstract_name(format!("furrow-operator-{name}"));
    UnixDatagram::bind_addr(&address.ok()?).ok()
}

#[cfg(not(target_os = "linux"))]
fn bind(_: &str) -> Option<UnixDatagram> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_neighbour_that_has_ended_is_seen_to_have() {
        let (own, other) = (ProcessIdentity::new(), ProcessIdentity::new());
        let (here, _) = own.name.rsplit_once('_').unwrap();
        assert!(!own.has_ended(&other.name));
        assert!(own.has_ended(&format!("{here}_ended")));
        assert!(!own.has_ended(&format!("other{here}_ended")) && !own.has_ended("anybody"));
    }
}
