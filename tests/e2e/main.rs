//! The built program, with real git, real sandboxes, real tmux and the real agent programs.
//! Only the models, and in most tests the agent, are scripted. `tests/run` installs what these need.

mod agents;
mod confinement;
mod crashes;
mod ecosystems;
mod formats;
mod gates;
mod merging;
mod oncall;
mod parallel;
mod planning;
mod repositories;
mod server;
mod steering;
mod supervision;
mod tooling;
mod unattended;
mod world;
