//! The built program, with real git, real sandboxes, real tmux and the real agent programs.
//! Only the models, and in most tests the agent, are scripted. `tests/run` installs what these
//! need.

mod agents;
mod audit;
mod checkout;
mod claims;
mod cli_errors;
mod commits;
mod confinement;
mod crashes;
mod damaged_files;
mod ecosystems;
mod formats;
mod gates;
mod habits;
mod merging;
mod messages;
mod oncall;
mod parallel;
mod planning;
mod recorded;
mod registries;
mod released;
mod remote_runner;
mod repositories;
mod server;
mod steering;
mod supervision;
mod terminal;
mod tooling;
mod unattended;
mod walls;
mod world;
