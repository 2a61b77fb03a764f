//! Lists, run-time schemas, blocking callers, checks with context, and recordings.
