//! The resources that restrict changes, approve them, and tell people about them.
