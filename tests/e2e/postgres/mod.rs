//! Whole calls on a PostgreSQL store.
