//! Journals and spending on PostgreSQL.
