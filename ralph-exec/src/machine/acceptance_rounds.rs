//! How far the acceptance of a run has come.

use ralph_core::evidence::Finding;

/// What the rounds of acceptance have found, and what work none has seen.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AcceptanceRounds {
    /// Whether the run has any.
    pub is_wanted: bool,
    /// The latest answers to each question.
    pub findings: Vec<Finding>,
    /// How many tasks have landed in all.
    landings: usize,
    /// How many had when the last round began, and the last that tried the complete product.
    seen_by_any: usize,
    seen_complete: usize,
    /// The round that is under way.
    current: Round,
    /// Rounds on the complete product that found a fault, since a person started the run.
    pub(super) faulted: u32,
    /// Agents in a row that ended without answering.
    pub(super) unanswered: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Round {
    landings: usize,
    is_of_complete_product: bool,
}

impl AcceptanceRounds {
    pub(super) fn unseen_landings(&self) -> usize {
        self.landings - self.seen_by_any
    }

    pub(super) fn has_seen_complete_product(&self) -> bool {
        self.landings_since_complete() == 0
    }

    pub(super) fn landings_since_complete(&self) -> usize {
        self.landings - self.seen_complete
    }

    pub(super) fn note_landing(&mut self) {
        self.landings += 1;
    }

    pub(super) fn note_new_requirements(&mut self) {
        self.seen_complete = 0;
    }

    pub(super) fn begin(&mut self, is_of_complete_product: bool) {
        self.current = Round {
            landings: self.landings,
            is_of_complete_product,
        };
    }

    pub(super) fn conclude(&mut self, answers: Vec<Finding>) {
        self.unanswered = 0;
        self.seen_by_any = self.current.landings;
        if self.current.is_of_complete_product {
            self.seen_complete = self.current.landings;
            self.faulted += u32::from(answers.iter().any(|answer| answer.is_fault));
            self.findings.clear();
        }
        self.findings
            .retain(|old| answers.iter().all(|new| new.subject != old.subject));
        self.findings.extend(answers);
    }

    pub(super) fn restore_limits(&mut self) {
        self.faulted = 0;
        self.unanswered = 0;
    }
}
