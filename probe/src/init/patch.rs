//! The change to the user's sources: each number becomes a macro of the header.

use super::find::{Number, Source, Sources, Tokens, relative};
use super::parameters::Parameter;
use similar::{Algorithm, DiffOp, DiffTag};
use std::ops::Range;
use std::path::{Path, PathBuf};

const CONTEXT_LINES: usize = 3;

/// A file that changes.
pub struct Change<'a> {
    pub source: &'a Source,
    pub new_bytes: Vec<u8>,
}

/// `header` is absolute, and without links.
pub fn changes<'a>(
    sources: &'a Sources,
    parameters: &[Parameter<'_>],
    header: &Path,
) -> Vec<Change<'a>> {
    let change = |(file, source): (usize, &'a Source)| {
        let mut edits: Vec<(Range<usize>, String)> = Vec::new();
        for parameter in parameters {
            let own = parameter.constant.numbers.iter().filter(|number| number.file == file);
            edits.extend(own.map(|number| (number.bytes.clone(), replacement(number, parameter))));
        }
        edits.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
        let place = include_place(&source.tokens, edits.first()?.0.start..edits.last()?.0.end);
        let line_end =
            if source.bytes.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
        // From the file's own folder, it needs no include path.
        let path = with_slashes(&relative(header, source.path.parent()?));
        edits.insert(0, (place..place, format!("#include \"{path}\"{line_end}")));

        let (mut new_bytes, mut copied) = (Vec::new(), 0);
        for (bytes, text) in edits {
            // Of `(1 << 8)` and its 8, only one can be replaced.
            if let Some(kept) = source.bytes.get(copied..bytes.start) {
                new_bytes.extend([kept, text.as_bytes()].concat());
                copied = bytes.end;
            }
        }
        new_bytes.extend(&source.bytes[copied..]);
        Some(Change { source, new_bytes })
    };
    sources.files.iter().enumerate().filter_map(change).collect()
}

/// It has the value and the type of `number`, and binds as tightly.
fn replacement(number: &Number, parameter: &Parameter<'_>) -> String {
    let (name, suffix) = (&parameter.name, &number.suffix);
    match number.value - parameter.constant.value() {
        0 if suffix.is_empty() => name.clone(),
        // A cast would not do in an `#if`.
        0 => format!("({name} * 1{suffix})"),
        ..0 => format!("({name} - {}{suffix})", parameter.constant.value() - number.value),
        more => format!("({name} + {more}{suffix})"),
    }
}

/// After the last `#include`, `#pragma once` or include guard that all `edited` bytes see, or else
/// before all but the opening comments.
fn include_place(tokens: &Tokens, edited: Range<usize>) -> usize {
    let first_directive = tokens.directives.first().map(|directive| directive.bytes.start);
    let start = tokens.offset(0).min(first_directive.unwrap_or(usize::MAX));
    // The best place in the file, and in each branch of an `#if` that is still open.
    let mut places = vec![Some(start)];
    let mut previous = "";
    for directive in tokens.directives.iter().take_while(|own| own.bytes.start < edited.end) {
        let kind = tokens.word(directive.span.start);
        let is_opening = kind == "include"
            || tokens.are_at(directive.span.start, &["pragma", "once"])
            || kind == "define" && previous == "ifndef" && directive.span.len() == 2;
        if (kind == "endif" || kind.starts_with("el")) && places.len() > 1 {
            places.pop();
        }
        if kind.starts_with("if") || kind.starts_with("el") {
            places.push(None);
        } else if is_opening
            && directive.bytes.end <= edited.start
            && tokens.is_top_level(directive.bytes.end)
        {
            places.pop();
            places.push(Some(directive.bytes.end));
        }
        previous = kind;
    }
    places.into_iter().flatten().last().unwrap_or(start)
}

/// The nearest folder from `current` up that holds all the files, since no patch may leave its own.
pub fn root(changes: &[Change<'_>], current: &Path) -> PathBuf {
    let holds_all =
        |folder: &&Path| changes.iter().all(|change| change.source.path.starts_with(folder));
    current.ancestors().find(holds_all).unwrap_or(current).to_owned()
}

/// A unified diff. Without git's own header, `git apply` takes its paths from the current folder,
/// as `patch -p1` does.
pub fn diff(changes: &[Change<'_>], root: &Path) -> Vec<u8> {
    let mut patch = Vec::new();
    for Change { source, new_bytes } in changes {
        let path = with_slashes(&relative(&source.path, root));
        // Only a tab tells both tools where such a name ends.
        let end = if path.contains(' ') { "\t" } else { "" };
        patch.extend(format!("--- a/{path}{end}\n+++ b/{path}{end}\n").bytes());
        let [old, new] = [&source.bytes, new_bytes]
            .map(|bytes| Vec::from_iter(bytes.split_inclusive(|&byte| byte == b'\n')));
        let operations = similar::capture_diff_slices(Algorithm::Myers, &old, &new);
        for hunk in similar::group_diff_ops(operations, CONTEXT_LINES) {
            write_hunk(&mut patch, &hunk, &old, &new);
        }
    }
    patch
}

fn write_hunk(patch: &mut Vec<u8>, hunk: &[DiffOp], old: &[&[u8]], new: &[&[u8]]) {
    patch.extend(format!("{}\n", similar::udiff::UnifiedHunkHeader::new(hunk)).bytes());
    for (tag, old_lines, new_lines) in hunk.iter().map(DiffOp::as_tag_tuple) {
        let parts = match tag {
            DiffTag::Equal => vec![(b' ', &old[old_lines])],
            _ => vec![(b'-', &old[old_lines]), (b'+', &new[new_lines])],
        };
        for (sign, lines) in parts {
            for line in lines {
                patch.push(sign);
                patch.extend(*line);
                if !line.ends_with(b"\n") {
                    patch.extend(b"\n\\ No newline at end of file\n");
                }
            }
        }
    }
}

pub fn with_slashes(path: &Path) -> String {
    Vec::from_iter(path.iter().map(|part| part.to_string_lossy())).join("/")
}
