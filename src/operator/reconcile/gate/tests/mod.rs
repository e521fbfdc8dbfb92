//! Tables of changes, and the gate's verdicts on them.

mod order;
mod settings;
