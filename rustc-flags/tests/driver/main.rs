//! End-to-end tests of `cargo bsan` and its wrappers. They share the user's cache.

mod c;
mod cargo;
mod causes;
mod checks;
mod config;
mod digging;
mod dylibs;
mod evidence;
mod formats;
mod fuzz;
mod habits;
mod hosts;
mod incremental;
mod install;
mod process_state;
mod project;
mod routes;
mod rustup;
mod setup;
mod test_runs;
