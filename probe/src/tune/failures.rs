//! Which failures count, and for how long.
//!
//! | A failure | In this run | In later runs |
//! |---|---|---|
//! | That may pass, such as a lack of memory | counts the second time | is forgotten |
//! | A timeout, or a defect that did not repeat | counts | counts once two runs have seen it |
//! | Any other | counts | counts |

use super::outcome::Failure;
use super::store::Cache;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

pub struct Failures {
    earlier: Cache<Remembered>,
    of_this_run: BTreeMap<String, Failure>,
    retried: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Remembered {
    failure: Failure,
    is_for_good: bool,
}

impl Failures {
    pub fn new(earlier: Cache<Remembered>) -> Self {
        Self { earlier, of_this_run: BTreeMap::new(), retried: BTreeSet::new() }
    }

    pub fn get(&self, key: &str) -> Option<&Failure> {
        let lasting = || self.earlier.get(key).filter(|entry| entry.is_for_good);
        self.of_this_run.get(key).or_else(|| lasting().map(|entry| &entry.failure))
    }

    pub fn count_of_this_run(&self) -> usize {
        self.of_this_run.len()
    }

    /// Whether the work should be done again at once, instead of noting `failure`.
    pub fn grants_retry(&mut self, key: &str, failure: &Failure) -> bool {
        failure.may_pass && self.retried.insert(key.to_owned())
    }

    pub fn insert(&mut self, key: String, mut failure: Failure) -> Result<()> {
        if self.of_this_run.contains_key(&key) {
            return Ok(());
        }
        self.of_this_run.insert(key.clone(), failure.clone());
        if failure.may_pass {
            return Ok(());
        }
        let is_for_good = failure.is_confirmed || self.earlier.get(&key).is_some();
        failure.detail = failure.cached_detail.take().unwrap_or(failure.detail);
        self.earlier.insert(key, Remembered { failure, is_for_good })
    }
}
