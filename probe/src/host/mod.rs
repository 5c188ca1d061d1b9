//! The machine that has the GPU: this one, or another that the words of `--via` reach.
//!
//! All that needs the GPU is a [`Call`]. Here it is a function call. There it goes over one pair of
//! pipes to `probe worker host`, which keeps files only as long as those pipes are open.

mod link;
mod server;
mod wire;

pub use server::serve;

use anyhow::{Context, Result, ensure};
use link::Link;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// Work for the machine that has the GPU. `commands/worker.rs` lists them all.
pub trait Call: Serialize + DeserializeOwned {
    const NAME: &'static str;
    /// What stays on that machine from one call to the next.
    type State;
    type Reply: Serialize + DeserializeOwned;

    fn run(self, state: &mut Self::State) -> Result<Self::Reply>;
}

/// The option that names another machine.
#[derive(clap::Args)]
pub struct Via {
    /// Use the GPU that these words reach when `probe` follows them, as in "ssh orin" or "srun --gpus=1"
    #[arg(long, value_name = "WORDS")]
    via: Option<String>,
}

#[derive(Clone)]
pub enum Host {
    Here,
    There(Rc<RefCell<Link>>),
}

impl Via {
    pub fn connect(&self) -> Result<Host> {
        let Some(text) = &self.via else { return Ok(Host::Here) };
        let words = shlex::split(text).context("a quote in --via is not closed")?;
        ensure!(
            !words.is_empty(),
            "--via is empty; write the words that reach the GPU, as in \"ssh orin\""
        );
        Ok(Host::There(Rc::new(RefCell::new(Link::open(text, &words)?))))
    }
}

impl Host {
    /// `state` is only used if the GPU is here.
    pub fn call<C: Call>(&self, call: C, state: &mut C::State) -> Result<C::Reply> {
        match self {
            Self::Here => call.run(state),
            Self::There(link) => link.borrow_mut().call(&call),
        }
    }

    /// The words of `--via`.
    pub fn via(&self) -> Option<String> {
        match self {
            Self::Here => None,
            Self::There(link) => Some(link.borrow().via.clone()),
        }
    }

    /// Where calls find the file or the folder at `path`, which is sent there unless it has been.
    /// What lies in one folder here lies in one folder there.
    pub fn send(&self, path: &Path) -> Result<PathBuf> {
        match self {
            Self::Here => Ok(path.to_owned()),
            Self::There(link) => link.borrow_mut().send(path),
        }
    }

    /// Where calls find what is sent from `folder`.
    pub fn place_of(&self, folder: &Path) -> PathBuf {
        match self {
            Self::Here => folder.to_owned(),
            Self::There(link) => link.borrow().place_of(folder),
        }
    }

    /// Frees the room there of what was sent from `path`.
    pub fn forget(&self, path: &Path) -> Result<()> {
        match self {
            Self::Here => Ok(()),
            Self::There(link) => link.borrow_mut().forget(path),
        }
    }
}
