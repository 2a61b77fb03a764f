//! Many calls at once.

mod bulkheads;
mod caching;
mod fleet;
mod hedging;
mod limits;
mod pools;
mod traffic;
