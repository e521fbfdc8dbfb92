# src/operator/state/session.rs
# A lock is taken back without rewriting the state, so its old holder can still write.
s/handle\.store\.fence(had_state)\.await/handle.store.read().await/
