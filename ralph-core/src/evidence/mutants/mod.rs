//! Small faults put into the lines that a task changed, to see whether its tests notice. One that
//! survives refuses nothing: it shows the auditor where to look.

mod generate;
mod trial;

pub use generate::{Mutant, mutants_of};
pub use trial::{MutantReport, try_mutants};
