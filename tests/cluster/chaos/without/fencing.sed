# src/operator/lock.rs
# A lock is taken back without rewriting the state, so its old holder can still write.
s/site\.store\.fence(had_state)\.await/site.store.read().await/
