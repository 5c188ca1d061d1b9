//! `probe`'s end of the socket to one process.

use crate::capture::agent::protocol::Request;
use crate::capture::agent::wire::Wire;
use anyhow::{Context, Result, anyhow};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

const GONE: &str = "the program ended before its launch was saved; let it run longer";

pub struct Peer(BufReader<Shared>);

/// Another thread shuts it down when the program ends.
struct Shared(Arc<UnixStream>);

impl Read for Shared {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.as_ref().read(bytes)
    }
}

impl Peer {
    pub fn new(stream: Arc<UnixStream>) -> Self {
        Self(BufReader::new(Shared(stream)))
    }

    pub fn send(&mut self, value: &impl Wire) -> Result<()> {
        self.0.get_ref().0.as_ref().write_all(&value.encoded()).ok().context(GONE)
    }

    pub fn receive<T: Wire>(&mut self) -> Result<T> {
        T::take(&mut self.0).ok().context(GONE)
    }

    pub fn ask<T: Wire>(&mut self, request: &Request) -> Result<T> {
        self.send(request)?;
        self.receive::<Result<T, String>>()?.map_err(|reason| {
            anyhow!("in the program, {reason}; see whether it runs cleanly under compute-sanitizer")
        })
    }
}
