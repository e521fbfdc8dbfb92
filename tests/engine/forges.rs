//! The clients of the forges.
