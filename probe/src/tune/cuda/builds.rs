//! The record of compilations. One holds while every file that the compiler read is unchanged.

use super::compile::{Compilation, Compilers};
use super::protocol::Code;
use crate::tune::hash::hash;
use crate::tune::outcome::Failure;
use crate::tune::store::{Cache, Store};
use crate::tune::strategy::Point;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

pub struct Builds<'a> {
    compilers: Compilers<'a>,
    store: &'a Store,
    /// By the compilers' key of a configuration, as are the next three.
    earlier: Cache<Entry>,
    /// What this run has compiled, or found to be still valid.
    results: BTreeMap<String, Result<Code, Failure>>,
    ordered: BTreeMap<String, Point>,
    retried: BTreeSet<String>,
    /// Lists of headers, by their hash. Most compilations share one.
    lists: Cache<Vec<PathBuf>>,
    /// The hash of each such list's contents in this run.
    contents: BTreeMap<String, String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    result: Result<Code, Failure>,
    list: String,
    contents: String,
}

impl<'a> Builds<'a> {
    pub fn new(compilers: Compilers<'a>, store: &'a Store) -> Result<Self> {
        Ok(Self {
            earlier: store.cache(&("code", compilers.circumstances()))?,
            lists: store.cache(&("headers", compilers.circumstances()))?,
            compilers,
            store,
            results: BTreeMap::new(),
            ordered: BTreeMap::new(),
            retried: BTreeSet::new(),
            contents: BTreeMap::new(),
        })
    }

    pub fn cores(&self) -> usize {
        self.compilers.cores()
    }

    pub fn pending(&self) -> usize {
        self.ordered.len()
    }

    pub fn known(&mut self, point: &Point) -> Result<Option<Result<Code, Failure>>> {
        let key = self.compilers.key(point)?;
        if !self.results.contains_key(&key) && !self.ordered.contains_key(&key) {
            let Some(entry) = self.earlier.get(&key).cloned() else { return Ok(None) };
            let is_whole = |code: &Code| self.store.restore_file(&code.hash);
            // A default that failed is tried again, as the user may have installed what it lacked.
            let is_default = point.iter().all(|&place| place == 0);
            let is_usable = entry.result.as_ref().map_or(!is_default, is_whole);
            if is_usable && self.contents_of(&entry.list)? == Some(entry.contents) {
                self.results.insert(key.clone(), entry.result);
            }
        }
        Ok(self.results.get(&key).cloned())
    }

    /// Has `point` compiled, unless it is, or another with the same code is under way.
    pub fn order(&mut self, point: &Point) -> Result<()> {
        let key = self.compilers.key(point)?;
        if self.known(point)?.is_none() && self.ordered.insert(key.clone(), point.clone()).is_none()
        {
            self.compilers.order(key, point)?;
        }
        Ok(())
    }

    /// Takes in what has ended, or ends within `patience`. `vouch` fails if that must not be kept.
    pub fn collect(&mut self, patience: Duration, vouch: impl Fn() -> Result<()>) -> Result<()> {
        let ended = self.compilers.collect(patience)?;
        if !ended.is_empty() {
            vouch()?;
        }
        for (key, Compilation { result, headers }) in ended {
            let may_pass = result.as_ref().is_err_and(|failure| failure.may_pass);
            if may_pass && self.retried.insert(key.clone()) {
                self.compilers.order(key.clone(), &self.ordered[&key])?;
                continue;
            }
            result.iter().for_each(|code| self.store.save_file(&code.hash));
            let list = hash(&headers)?;
            if self.lists.get(&list).is_none() {
                self.lists.insert(list.clone(), headers)?;
            }
            if let Some(contents) = self.contents_of(&list)?.filter(|_| !may_pass) {
                self.earlier
                    .insert(key.clone(), Entry { result: result.clone(), list, contents })?;
            }
            self.ordered.remove(&key);
            self.results.insert(key, result);
        }
        Ok(())
    }

    pub fn stop(&mut self) {
        self.compilers.stop();
    }

    fn contents_of(&mut self, list: &str) -> Result<Option<String>> {
        let Some(headers) = self.lists.get(list) else { return Ok(None) };
        if !self.contents.contains_key(list) {
            let contents = self.compilers.inspect(headers)?;
            self.contents.insert(list.to_owned(), contents);
        }
        Ok(self.contents.get(list).cloned())
    }
}
