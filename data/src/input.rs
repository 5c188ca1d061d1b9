//! From a file to its text, within a size limit.

use crate::{Fault, LoadError};
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The largest profile that is read.
pub const MAX_PROFILE_BYTES: u64 = 1 << 20;

/// From bytes to text, and whether some were malformed. The macro brings its own, so that cargo
/// builds the decoder beside this crate and not before it.
pub type Decode = fn(&[u8]) -> (Cow<'_, str>, bool);

/// The [`Decode`] of all other callers.
#[cfg(feature = "decode")]
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (text, is_malformed)
}

/// All of `reader`, unless it holds more than `max_bytes`.
pub fn read_limited(reader: impl Read, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        let message = format!(
            "it is larger than the limit of {} MiB; is it the right file?",
            max_bytes >> 20
        );
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// The text of the profile at `path`, with plain line ends.
pub fn read_profile_text(path: &Path, decode: Decode) -> Result<String, LoadError> {
    let bytes = File::open(path)
        .and_then(|file| read_limited(file, MAX_PROFILE_BYTES))
        .map_err(|error| LoadError::Unreadable(path.to_owned(), error))?;
    let (text, is_malformed) = decode(&bytes);
    if is_malformed {
        let line = text.lines().position(|line| line.contains('\u{FFFD}')).unwrap_or(0) + 1;
        let message = "this is not UTF-8 text; save the file as UTF-8".to_owned();
        return Err(LoadError::Invalid(path.to_owned(), vec![Fault { line, column: 1, message }]));
    }
    // In a macro, which cargo does not optimise, the search for one character is far quicker.
    Ok(if text.contains('\r') { text.replace("\r\n", "\n") } else { text.into_owned() })
}
