//! Runs a program with the agent in it, and saves the launch that the user wants.

mod copy;
mod draft;
mod listing;
mod program;
mod reach;
mod save;
mod selection;

pub use listing::Listing;
pub use program::run;
pub use save::Target;
pub use selection::Selection;
