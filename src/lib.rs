//! Owns the examples, benchmarks and end-to-end tests of `resilience-runtime`.
