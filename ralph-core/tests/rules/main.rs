//! The rules that decide whether work is done, as tables of work and verdicts.

mod acceptance;
mod audit;
mod baseline;
mod conflicts;
mod criteria;
mod ecosystems;
mod experiments;
mod green_gate;
mod issues;
mod mutants;
mod protection;
mod red_gate;
mod results;
mod sides;
mod task;
mod toy_lab;
