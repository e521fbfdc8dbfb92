# src/operator/state/journal.rs
# The journal is not replayed after a crash.
s/journals\.read(name)\.await? else/journals.read(name).await?.filter(|_| false) else/
