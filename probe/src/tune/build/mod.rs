//! Builds the user's program with each configuration, by the route that the winner will take.

mod delivery;
mod executable;
mod header;
mod invocation;
mod job;
mod recipe;
mod ship;
mod stale;
mod tree;
mod workspace;

pub use delivery::{Delivery, ProgramRun};
pub use executable::code_hash;
pub use header::SEARCH_MACRO;
pub use invocation::Invocation;
pub use job::Job;
pub use recipe::{Place, Recipe};
pub use workspace::{c_guard, cmake_guard};

use super::bench::Trial;
use super::outcome::Failure;
use super::space::Space;
use super::store::Store;
use super::strategy::Point;
use super::target::Target;
use anyhow::{Context, Result};
use stale::EndedBuild;
use std::collections::{BTreeMap, VecDeque};
use std::num::NonZero;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};
use tree::Tree;

/// A build gets these seconds, and this many times the default's on top. The default's has no limit,
/// as it may build a whole project.
const LEAST_LIMIT: Duration = Duration::from_secs(900);
const LIMIT_FACTOR: u32 = 10;
/// The builds of this many of the fastest are kept, which is as many as there can be winners.
const MOST_KEPT: usize = 16;
/// The first may make objects that were missing, so only the second shows which ones it keeps.
const INSPECTED_BUILDS: usize = 2;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct Builder<'a> {
    /// It comes first, so that no build runs on when the user's header is put back.
    running: Vec<(Point, Job)>,
    queued: VecDeque<Point>,
    /// How long each build took that is still there, or why it failed if that has not been asked.
    ended: BTreeMap<Point, Result<Duration, Failure>>,
    default_duration: Option<Duration>,
    /// How many builds have been started.
    count: usize,
    /// Whose header lies at the path that all configurations share.
    in_shared_header: Option<Point>,
    /// How many were searched for stale objects.
    inspected_count: usize,
    tree: Tree,
    pub recipe: Recipe<'a>,
}

/// What came of waiting for a build.
pub enum Built {
    /// With the time that it took.
    Ready(Duration),
    Failed(Failure),
    /// The deadline came first.
    Late,
}

impl<'a> Builder<'a> {
    /// It writes no file of the user's yet.
    pub fn new(space: &'a Space<'a>, target: &'a Target, store: &Store) -> Result<Self> {
        let recipe = Recipe::new(space, target, store.folder())?;
        Ok(Self {
            running: Vec::new(),
            queued: VecDeque::new(),
            ended: BTreeMap::new(),
            default_duration: None,
            count: 0,
            in_shared_header: None,
            inspected_count: 0,
            tree: Tree::new(&recipe, store)?,
            recipe,
        })
    }

    /// How many builds run at once in the background.
    pub fn slots(&self) -> usize {
        if self.recipe.is_parallel() {
            thread::available_parallelism().map_or(1, NonZero::get)
        } else {
            0
        }
    }

    /// It grows with each build.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether `point` can run without a further build.
    pub fn has(&self, point: &Point) -> bool {
        self.recipe.place == Place::Nowhere || self.ended.get(point).is_some_and(Result::is_ok)
    }

    /// Has `point` built in the background, if builds can run there.
    pub fn order(&mut self, point: &Point) -> Result<()> {
        if self.recipe.is_parallel() && !self.is_known(point) {
            self.queued.push_back(point.clone());
        }
        self.advance()
    }

    /// Takes in the builds that have ended, and starts others in their place.
    pub fn advance(&mut self) -> Result<()> {
        let limit =
            self.default_duration.map_or(Duration::MAX, |usual| LEAST_LIMIT + LIMIT_FACTOR * usual);
        for (point, mut job) in std::mem::take(&mut self.running) {
            let Some(outcome) = job.poll(limit)? else {
                self.running.push((point, job));
                continue;
            };
            if point == self.recipe.space.default_point() {
                self.default_duration = self.default_duration.max(outcome.as_ref().ok().copied());
            }
            self.outdate_objects(&point, outcome.is_ok())?;
            self.ended.insert(point, outcome);
        }
        while self.running.len() < self.slots().max(1)
            && let Some(point) = self.queued.pop_front()
        {
            let job = self.start(&point)?;
            self.running.push((point, job));
        }
        Ok(())
    }

    /// Ends the builds that are under way.
    pub fn abandon(&mut self) {
        self.running.clear();
        self.queued.clear();
    }

    /// Makes `point` ready to run, with a build unless one is still there.
    pub fn wait_for(&mut self, point: &Point, deadline: Option<Instant>) -> Result<Built> {
        if self.recipe.place == Place::Nowhere {
            return self.place_header(point).map(|()| Built::Ready(Duration::ZERO));
        }
        self.queued.retain(|queued| queued != point);
        if !self.is_known(point) {
            self.queued.push_front(point.clone());
        }
        loop {
            self.advance()?;
            match self.ended.get(point).cloned() {
                Some(Ok(duration)) => {
                    return self.place_header(point).map(|()| Built::Ready(duration));
                }
                Some(Err(failure)) => {
                    self.discard(point);
                    return Ok(Built::Failed(failure));
                }
                None if deadline.is_some_and(|deadline| Instant::now() >= deadline) => {
                    self.abandon();
                    return Ok(Built::Late);
                }
                None => thread::sleep(POLL_INTERVAL),
            }
        }
    }

    /// Frees the disk that `point` takes. It is built again if it is needed again.
    pub fn discard(&mut self, point: &Point) {
        self.ended.remove(point);
        // What is left goes with the workspace.
        let _ = fs::remove_dir_all(self.recipe.own_folder(point));
        // A link that is lost shows at the next run.
        let _ = self.recipe.target.gpu.host.forget(&self.recipe.dir(point));
    }

    /// Also a run may read the header, as with NVRTC.
    pub fn place_header(&mut self, point: &Point) -> Result<()> {
        if !self.recipe.is_parallel()
            && self.recipe.spec().is_built()
            && self.in_shared_header.as_ref() != Some(point)
        {
            self.write_header(point)?;
            self.in_shared_header = Some(point.clone());
        }
        Ok(())
    }

    /// Keeps the user's header from overriding the macros of a kernel that is searched alone.
    pub fn blank_header(&mut self) -> Result<()> {
        let recipe = &self.recipe;
        if recipe.spec().build.header.is_some() {
            self.tree.begin_changes();
            self.in_shared_header = None;
            let text = recipe.headers().of_kernel_search(&recipe.target.file);
            header::write(&recipe.header_path(&recipe.space.default_point()), &text)?;
        }
        Ok(())
    }

    /// The build of `point` has just ended. Its header becomes newer than its objects, so that after
    /// a kill the user's own build compiles, and meets the header's guard.
    fn outdate_objects(&mut self, point: &Point, has_succeeded: bool) -> Result<()> {
        if self.recipe.place != Place::InTree || self.recipe.spec().build.header.is_none() {
            return Ok(());
        }
        let header = &self.recipe.header_path(point);
        // The build may have cleaned it away.
        let header_time = fs::metadata(header).and_then(|file| file.modified());
        self.write_header(point)?;
        if has_succeeded
            && self.inspected_count < INSPECTED_BUILDS
            && let Ok(header_time) = header_time
        {
            self.inspected_count += 1;
            let (recipe, log) = (&self.recipe, fs::read(self.log_path(point))?);
            let commands =
                recipe.build(point).words.join(" ") + " " + &String::from_utf8_lossy(&log);
            EndedBuild {
                folder: &recipe.folder,
                sources: recipe.sources(),
                header,
                header_time,
                commands,
            }
            .refuse_stale_objects()?;
        }
        Ok(())
    }

    fn log_path(&self, point: &Point) -> PathBuf {
        self.recipe.own_folder(point).join("log")
    }

    fn is_known(&self, point: &Point) -> bool {
        self.ended.contains_key(point)
            || self.queued.contains(point)
            || self.running.iter().any(|(running, _)| running == point)
    }

    fn write_header(&mut self, point: &Point) -> Result<()> {
        self.tree.begin_changes();
        let recipe = &self.recipe;
        let text =
            recipe.headers().of_trial(&recipe.target.file, point, &recipe.workspace.live_path);
        header::write(&recipe.header_path(point), &text)
    }

    fn start(&mut self, point: &Point) -> Result<Job> {
        self.count += 1;
        self.discard(point);
        let dir = self.recipe.dir(point);
        fs::create_dir_all(&dir)
            .with_context(|| format!("cannot write {}; set TMPDIR", dir.display()))?;
        if self.recipe.place == Place::InTree {
            self.ended.clear();
        }
        // Even the same text must be newer than the last build, which may be another's.
        self.write_header(point)?;
        self.in_shared_header = Some(point.clone());
        Job::start(&self.recipe.build(point), self.log_path(point))
    }
}

/// Those of the `timed` whose builds need not be kept: all but the fastest, the default and the `pending`.
pub fn surplus<'p>(
    timed: impl Iterator<Item = (&'p Point, f64)>,
    pending: &[Trial<'_>],
) -> Vec<Point> {
    let mut timed: Vec<(&Point, f64)> = timed.collect();
    timed.sort_by(|a, b| a.1.total_cmp(&b.1));
    let is_needed = |point: &Point| {
        point.iter().all(|&place| place == 0) || pending.iter().any(|trial| trial.point == point)
    };
    timed
        .into_iter()
        .skip(MOST_KEPT)
        .map(|(point, _)| point.clone())
        .filter(|point| !is_needed(point))
        .collect()
}
