//! Forges on loopback.
