//! The attribute macros of `resilience-runtime`, which re-exports them.
