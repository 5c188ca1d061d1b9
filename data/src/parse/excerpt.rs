//! A profile without the winners that a build does not use.
//!
//! Each attribute reads its profile anew, with a TOML parser that cargo does not optimise, and most
//! of a large profile is the winners of other kernels. So those are left out by their lines.

use super::{parse, winner};
use crate::spec::is_kernel_name;
use crate::{Fault, ProfileFile};

/// As [`parse`], but it may leave out, unchecked, the winners that have none of these `names`.
pub(crate) fn parse_for(text: &str, names: &[&str]) -> Result<ProfileFile, Vec<Fault>> {
    match excerpt(text, names).map(|excerpt| parse(&excerpt)) {
        Some(Ok(file)) => Ok(file),
        // Faults have their lines in the whole text.
        _ => parse(text),
    }
}

/// `None` if the lines alone do not show where the other winners end.
fn excerpt(text: &str, names: &[&str]) -> Option<String> {
    if has_multiline_string(text) {
        return None;
    }
    let (mut kept, mut is_skipping) = (String::new(), false);
    for line in text.split_inclusive('\n') {
        let content = line.trim_ascii();
        if matches!(content.as_bytes(), [b'[', ..]) {
            is_skipping = winner_name(content).is_some_and(|name| !names.contains(&name));
        } else if is_skipping && !is_line_of_winner(content) {
            return None;
        }
        if !is_skipping {
            kept += line;
        }
    }
    Some(kept)
}

/// Such a string can hold a line that looks like a table's header.
fn has_multiline_string(text: &str) -> bool {
    // A search for one character is optimised in any build.
    let has_three = |quote: char, three: &str| {
        text.match_indices(quote).any(|(offset, _)| text[offset..].starts_with(three))
    };
    has_three('"', "\"\"\"") || has_three('\'', "'''")
}

fn winner_name(header: &str) -> Option<&str> {
    let name = header.strip_prefix("[tuned.")?.strip_suffix(']')?;
    is_kernel_name(name).then_some(name)
}

/// Whether `line` is of a kind that `probe tune` writes. Any other could be a damaged header.
fn is_line_of_winner(line: &str) -> bool {
    match line.as_bytes() {
        [] | [b'{' | b']' | b'#', ..] => true,
        _ => line.split_once('=').is_some_and(|(key, _)| winner::KEYS.contains(&key.trim_ascii())),
    }
}
