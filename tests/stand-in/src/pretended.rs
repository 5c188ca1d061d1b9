//! What the checks of `probe tune` find when no kernel runs: any kernel's output is right, and one
//! that `probe` has spoiled since is wrong.

use std::sync::Mutex;

static STATE: Mutex<State> = Mutex::new(State { is_spoiled: false, next_word: None });

struct State {
    is_spoiled: bool,
    /// What the last kernel has left in each word of its results.
    next_word: Option<u32>,
}

/// `symbol` is `None` for a user's kernel.
pub fn launch(symbol: Option<&[u8]>) {
    let mut state = STATE.lock().unwrap();
    state.next_word = None;
    match symbol {
        Some(b"compare") => state.next_word = Some(state.is_spoiled.into()),
        Some(b"take_census") => state.next_word = Some(0),
        Some(b"fill_constant" | b"zero_results") => state.is_spoiled = true,
        _ => state.is_spoiled = false,
    }
}

/// `None` unless the last kernel was a check with results.
pub fn result_word() -> Option<u32> {
    STATE.lock().unwrap().next_word.take()
}
