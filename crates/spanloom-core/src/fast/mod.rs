//! The shortcuts. Each must give exactly what [`pipeline`](crate::pipeline) gives.

pub(crate) mod blocks;
pub(crate) mod cache;
pub(crate) mod misses;
pub(crate) mod plan;
pub(crate) mod row;
#[cfg(test)]
mod twin_tests;
pub(crate) mod verbatim;
