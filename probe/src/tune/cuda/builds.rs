//! The record of compilations. One holds while what the compiler read is unchanged.
//!
//! Configurations that differ only in parameters that shape the launch share one compilation, in
//! which those have their defaults. A parameter loses that standing once a compiler reads a file
//! that names it, and a finalist is compiled with its own values all the same.

use super::compile::{Compilation, Compilers, Inspection, Reading};
use super::protocol::Code;
use crate::tune::hash::hash;
use crate::tune::outcome::Failure;
use crate::tune::store::{Cache, Store};
use crate::tune::strategy::Point;
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, mem};

/// Between two looks at the compilers, while nothing else is to be done.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Builds<'a> {
    compilers: Compilers<'a>,
    store: &'a Store,
    /// By the compilers' key of a configuration, as are the next three.
    earlier: Cache<Entry>,
    /// What this run has compiled, or found to be still valid.
    results: BTreeMap<String, Entry>,
    ordered: BTreeMap<String, Point>,
    retried: BTreeSet<String>,
    /// By their hash. Most compilations share one.
    readings: Cache<Reading>,
    /// What each of those means in this run.
    inspected: BTreeMap<String, Inspection>,
    /// For each parameter, whether no compiler has shown that it can reach the code.
    only_shapes_the_launch: Vec<bool>,
    /// The configurations that have been asked for and have no result yet.
    waiting: BTreeSet<Point>,
    /// The key of the compilation that serves each of the others.
    served: BTreeMap<Point, String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    result: Result<Code, Failure>,
    /// The hashes of its [`Reading`] and its [`Inspection`], unless the compiler did not say what it read.
    read: Option<(String, String)>,
}

/// Whether configurations may share a compilation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    WhereUnread,
    Never,
}

/// A finalist's own code is not what was timed for it, so the search must start again.
#[derive(Debug)]
pub struct WronglyShared;

impl<'a> Builds<'a> {
    pub fn new(mut compilers: Compilers<'a>, store: &'a Store, sharing: Sharing) -> Result<Self> {
        let mut only_shapes_the_launch = compilers.only_shape_the_launch()?;
        if sharing == Sharing::Never {
            only_shapes_the_launch.fill(false);
        }
        Ok(Self {
            earlier: store.cache(&("code", compilers.circumstances()))?,
            readings: store.cache(&("readings", compilers.circumstances()))?,
            compilers,
            store,
            results: BTreeMap::new(),
            ordered: BTreeMap::new(),
            retried: BTreeSet::new(),
            inspected: BTreeMap::new(),
            only_shapes_the_launch,
            waiting: BTreeSet::new(),
            served: BTreeMap::new(),
        })
    }

    pub fn cores(&self) -> usize {
        self.compilers.cores()
    }

    pub fn pending(&self) -> usize {
        self.ordered.len()
    }

    pub fn known(&mut self, point: &Point) -> Result<Option<Result<Code, Failure>>> {
        if !self.served.contains_key(point) {
            let (key, _) = self.compilation_for(point)?;
            if !self.results.contains_key(&key) {
                return Ok(None);
            }
            self.served.insert(point.clone(), key);
        }
        Ok(Some(self.results[&self.served[point]].result.clone()))
    }

    /// Has `point` compiled, unless it is, or another with the same code is under way.
    pub fn order(&mut self, point: &Point) -> Result<()> {
        if self.known(point)?.is_some() {
            return Ok(());
        }
        self.waiting.insert(point.clone());
        let (key, compiled) = self.compilation_for(point)?;
        self.order_once(key, &compiled)
    }

    /// Takes in what has ended, or ends within `patience`. `vouch` fails if that must not be kept.
    pub fn collect(&mut self, patience: Duration, vouch: impl Fn() -> Result<()>) -> Result<()> {
        let ended = self.compilers.collect(patience)?;
        if ended.is_empty() {
            return Ok(());
        }
        vouch()?;
        for (key, compilation) in ended {
            self.record(key, compilation)?;
        }
        mem::take(&mut self.waiting).iter().try_for_each(|point| self.order(point))
    }

    /// Compiles each of `points`, which are built, with its own values.
    ///
    /// # Errors
    /// [`WronglyShared`] if that gives other code than served it.
    pub fn confirm(&mut self, points: &[&Point], vouch: impl Fn() -> Result<()>) -> Result<()> {
        let mut keys = Vec::new();
        for &point in points {
            let key = self.compilers.key(point)?;
            self.recall(&key, point)?;
            self.order_once(key.clone(), point)?;
            keys.push(key);
        }
        while keys.iter().any(|key| self.ordered.contains_key(key)) {
            self.collect(PATIENCE, &vouch)?;
        }
        for (&point, key) in points.iter().zip(keys) {
            let code_of =
                |key: &String| self.results[key].result.as_ref().ok().map(|code| &code.hash);
            if self.served.get(point).is_some_and(|shared| code_of(shared) != code_of(&key)) {
                return Err(WronglyShared.into());
            }
            self.served.insert(point.clone(), key);
        }
        Ok(())
    }

    /// What the compiler read for any configuration of this run.
    pub fn files_read(&self) -> BTreeSet<PathBuf> {
        let names: BTreeSet<&String> =
            self.results.values().filter_map(|entry| Some(&entry.read.as_ref()?.0)).collect();
        let readings = names.into_iter().filter_map(|name| self.readings.get(name));
        readings.flat_map(|reading| reading.files.clone()).collect()
    }

    /// Abandons what is under way.
    pub fn stop(&mut self) {
        self.compilers.stop();
        self.ordered.clear();
        self.waiting.clear();
    }

    /// The configuration that is compiled for `point`, and its key.
    fn compilation_for(&mut self, point: &Point) -> Result<(String, Point)> {
        loop {
            let shared = self.with_launch_defaults(point);
            let key = self.compilers.key(&shared)?;
            self.recall(&key, &shared)?;
            if self.results.get(&key).is_some_and(|entry| entry.read.is_none()) {
                let own = self.compilers.key(point)?;
                self.recall(&own, point)?;
                return Ok((own, point.clone()));
            }
            // The cache may just have shown that a parameter is read.
            if shared == self.with_launch_defaults(point) {
                return Ok((key, shared));
            }
        }
    }

    fn with_launch_defaults(&self, point: &Point) -> Point {
        let places = point.iter().zip(&self.only_shapes_the_launch);
        places.map(|(&place, &only_shapes)| if only_shapes { 0 } else { place }).collect()
    }

    fn order_once(&mut self, key: String, point: &Point) -> Result<()> {
        if self.results.contains_key(&key) || self.ordered.contains_key(&key) {
            return Ok(());
        }
        self.ordered.insert(key.clone(), point.clone());
        self.compilers.order(key, point)
    }

    /// Takes the result for `key` from an earlier run, if it still holds.
    fn recall(&mut self, key: &str, point: &Point) -> Result<()> {
        if self.results.contains_key(key) || self.ordered.contains_key(key) {
            return Ok(());
        }
        let Some(entry) = self.earlier.get(key).cloned() else { return Ok(()) };
        let Some((reading, inspection)) = &entry.read else { return Ok(()) };
        if self
            .inspect(reading)?
            .is_none_or(|now| now.hash != *inspection || now.complaint.is_some())
        {
            return Ok(());
        }
        let is_usable = match &entry.result {
            Ok(code) => self.store.restore_file(&code.hash),
            // A default that failed is tried again, as the user may have installed what it lacked.
            Err(_) => point.iter().any(|&place| place != 0),
        };
        if is_usable {
            self.results.insert(key.to_owned(), entry);
        }
        Ok(())
    }

    fn record(&mut self, key: String, Compilation { result, reading }: Compilation) -> Result<()> {
        let may_pass = result.as_ref().is_err_and(|failure| failure.may_pass);
        if may_pass && self.retried.insert(key.clone()) {
            return self.compilers.order(key.clone(), &self.ordered[&key]);
        }
        result.iter().for_each(|code| self.store.save_file(&code.hash));
        let mut entry = Entry { result, read: None };
        if let Some(reading) = reading {
            let name = hash(&reading)?;
            if self.readings.get(&name).is_none() {
                self.readings.insert(name.clone(), reading)?;
            }
            if let Some(Inspection { hash, complaint, .. }) = self.inspect(&name)? {
                if let Some(complaint) = complaint {
                    bail!("{complaint}");
                }
                entry.read = Some((name, hash.clone()));
            }
        }
        if !may_pass {
            self.earlier.insert(key.clone(), entry.clone())?;
        }
        self.ordered.remove(&key);
        self.results.insert(key, entry);
        Ok(())
    }

    /// What the reading with this `name` means now. `None` if the cache has lost it.
    fn inspect(&mut self, name: &str) -> Result<Option<&Inspection>> {
        let Some(reading) = self.readings.get(name) else { return Ok(None) };
        if !self.inspected.contains_key(name) {
            let inspection = self.compilers.inspect(reading)?;
            for (only_shapes, is_read) in
                self.only_shapes_the_launch.iter_mut().zip(&inspection.reads)
            {
                *only_shapes &= !is_read;
            }
            self.inspected.insert(name.to_owned(), inspection);
        }
        Ok(self.inspected.get(name))
    }
}

impl fmt::Display for WronglyShared {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a parameter that seemed to shape only the launch changes the code")
    }
}

impl std::error::Error for WronglyShared {}
