//! What a configuration is timed on.

/// One set of sizes, or one capture.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Workload {
    /// What expressions read: each of the spec's sizes, and then each captured number that they name.
    pub sizes: Vec<i64>,
    /// Its index in the spec's captures.
    pub capture: Option<usize>,
}

impl From<Vec<i64>> for Workload {
    fn from(sizes: Vec<i64>) -> Self {
        Self { sizes, capture: None }
    }
}
