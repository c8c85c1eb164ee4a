//! The rules that decide whether work is done, as tables of facts and verdicts.

mod baseline;
mod conflicts;
mod ecosystems;
mod facts;
mod frozen_tests;
mod green_gate;
mod protection;
mod red_gate;
mod results;
mod sides;
