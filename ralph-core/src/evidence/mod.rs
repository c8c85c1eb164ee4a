//! Whether work is done. The rules here say what must be run and what must be seen, and a [`Lab`]
//! does the running. A proof or a [`Refusal`] comes out.
//!
//! | Question | Where it is answered |
//! |---|---|
//! | Which files are the judge, and which the product? | [`Sides`] |
//! | What may no agent change? | [`without_plan_edits`], [`Gate::open`] |
//! | Which files never land? | [`objection_to`] |
//! | Can work start, and what are the known failures? | [`judge_baseline`] |
//! | Are the tests red? | [`judge_red`] |
//! | Does the work stand without its edits to the judge? | [`run_experiments`] |
//! | Do the tests notice wrong code? | [`try_mutants`] |
//! | What is the auditor asked, and what follows? | [`questions`], [`judge_audit`] |
//! | Is the commit that would land green? | [`judge_green`] |
//! | Does the product as a whole do what was asked? | [`judge_acceptance`] |
//! | Was a conflict resolved? | [`judge_resolution`] |
//! | May the run branch be merged home? | [`judge_merge`] |

mod basis;
mod exception;
mod experiments;
mod gate;
mod hand_over;
mod lab;
mod left_out;
mod manifests;
mod mutants;
mod own_tests;
mod paths;
mod protection;
mod questions;
mod refusal;
mod runs;
mod sides;
mod terms;
mod verdict;

pub use basis::{Basis, Evidence, RedProof, WaivedBy};
pub use exception::{Exception, ExceptionKind};
pub use experiments::run_experiments;
pub use gate::Gate;
pub use hand_over::{basis_of_hand_back, for_person};
pub use lab::{Change, Edit, GateError, Lab, LabError};
pub use left_out::{
    AddedSecret, MAX_NEW_FILE_BYTES, Objection, WrittenFile, list_objections, objection_to,
};
pub use mutants::{Mutant, MutantReport, mutants_of, try_mutants};
pub use own_tests::{basis_on_new_base, require_own_tests};
pub use paths::{Patterns, TestPaths, is_code};
pub use protection::{put_back, require_no_protected_change, without_plan_edits};
pub use questions::{Answer, Audit, Finding, Question, Verdict, faults_among, questions};
pub use refusal::{CONFLICT_LIST, CheckOutput, Refusal, RefusalText};
pub use sides::{JudgeChange, Side, Sides};
pub use terms::{GateRules, Start, TaskScope, Work};
pub use verdict::acceptance::{
    AcceptanceVerdict, Fault, WHOLE_PRODUCT, acceptance_questions, judge_acceptance,
};
pub use verdict::audit::{AuditVerdict, judge_audit};
pub use verdict::baseline::{BaselineVerdict, blame_plan, exit_code_checks, judge_baseline};
pub use verdict::conflicts::{ResolvedFile, judge_resolution};
pub use verdict::green::{GreenVerdict, Proof, judge_green};
pub use verdict::merge::{MergeFacts, judge_merge};
pub use verdict::red::{judge_red, with_referees_tests};
