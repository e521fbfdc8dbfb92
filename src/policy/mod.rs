//! Rules, windows and approvals, as pure functions.
