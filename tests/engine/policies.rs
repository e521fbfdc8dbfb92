//! Policies on real plans, beside conftest.
