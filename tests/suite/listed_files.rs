//! The files that a winner lists.

use crate::harness::{Folder, repository};
use gpu_consts_data::spec::file_hash;
use std::fs;
use std::os::unix::fs::FileExt;

const CHECK: &str = "tune conv2d.tune.toml --check gpu.toml";

/// The winner of release 2, as if it had read a header and an array.
fn with_listed_files() -> Folder {
    let folder = Folder::new();
    for name in ["conv2d.cu", "conv2d.tune.toml"] {
        fs::copy(repository("tests/frozen").join(name), folder.path(name)).unwrap();
    }
    folder.write("include/op.cuh", "#define A 1\n#define B 2\n");
    folder.write("x.npy", b"\x93NUMPY\x01\x00\n");
    let line = |path| {
        format!("{{ path = {path:?}, hash = {:?} }}", file_hash(&folder.path(path)).unwrap())
    };
    let files = format!("[tuned.conv2d]\nfiles = [{}, {}]", line("include/op.cuh"), line("x.npy"));
    folder.write("gpu.toml", include_str!("../frozen/format-2.toml"));
    folder.edit("gpu.toml", "[tuned.conv2d]", &files);
    folder.edit("gpu.toml", "format = 2", "format = 4");
    folder
}

#[test]
fn an_edit_of_a_listed_file_is_named_and_line_ends_of_text_are_no_edit() {
    let folder = with_listed_files();
    folder.probe(CHECK).is(0, &["current"]);
    folder.write("include/op.cuh", "\u{FEFF}#define A 1\r\n#define B 2");
    folder.probe(CHECK).is(0, &["current"]);
    folder.write("x.npy", b"\x93NUMPY\x01\x00\r\n");
    folder.probe(CHECK).is(1, &["`x.npy` has changed"]);
    fs::remove_file(folder.path("include/op.cuh")).unwrap();
    folder.probe(CHECK).is(1, &["`include/op.cuh` cannot be read"]);
}

#[test]
fn an_array_too_large_to_read_in_each_build_is_told_by_its_length_and_samples() {
    let folder = Folder::new();
    let file = fs::File::create(folder.path("x.npy")).unwrap();
    let hash = || file_hash(&folder.path("x.npy")).unwrap();
    file.set_len(200 << 20).unwrap();
    let zeros = hash();
    file.write_all_at(&vec![1; 1 << 20], 150 << 20).unwrap();
    let edited = hash();
    file.set_len(201 << 20).unwrap();
    assert!(zeros != edited && edited != hash());
}

#[test]
fn a_header_that_reads_the_budget_gets_the_one_that_it_was_tuned_with() {
    let folder = with_listed_files();
    let emit = || folder.probe("emit gpu.toml --lang c --tuned conv2d.tune.toml --shared opt-in");
    emit().is(0, &[]);
    folder.write("include/op.cuh", "char room[GPU_SHARED_BUDGET_BYTES];");
    emit().is(2, &["mentions GPU_SHARED_BUDGET_BYTES"]);
}

#[test]
fn a_list_needs_format_4_and_whole_lines() {
    for (from, to, fault) in [
        ("format = 4", "format = 3", "write `format = 4`"),
        ("path = \"x.npy\", ", "", "without `path` or `hash`"),
        ("x.npy", "x\\ncargo::warning=y", "control character"),
    ] {
        let folder = with_listed_files();
        folder.edit("gpu.toml", from, to);
        folder.probe("verify gpu.toml").is(1, &[fault]);
    }
}
