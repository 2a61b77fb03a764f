//! Many calls at once.

mod budgets;
mod bulkheads;
mod caching;
mod failover;
mod fleet;
mod hedging;
mod learned;
mod limits;
mod pools;
mod traffic;
