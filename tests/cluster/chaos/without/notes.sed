# src/operator/state/saver.rs
# A create is sent without being recorded first.
s/if let Some(address) = creating {/if let Some(address) = creating.filter(|_| false) {/
