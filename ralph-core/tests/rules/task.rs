//! Taking one task through the gates, on the toy project.

use ralph_core::checklist::Kind;
use ralph_core::checks::Check;
use ralph_core::evidence::{
    Audit, Basis, Exception, Gate, GateError, GateRules, GreenVerdict, Proof, Refusal, TaskScope,
    WaivedBy, Work, judge_green, judge_red, run_experiments,
};

use crate::toy_lab::ToyLab;

/// It has `one`, which is 1, and a test of that.
pub const PROJECT: &str =
    "src/one.py <- 1 | tests/test_one.py <- one: one = 1 | test.sh <- run them";
/// The tests phase and the build of the task "Add two".
pub const TEST_TWO: &str = "src/two.py <- 0 | tests/test_two.py <- two: two = 2";
pub const BUILD_TWO: &str = "src/two.py <- 2";

pub struct Task {
    pub lab: ToyLab,
    pub rules: GateRules,
    pub scope: TaskScope,
    pub work: Work,
}

impl Task {
    /// `checks` are joined by commas, and `edits` are made to the project before the task.
    pub fn new(checks: &str, edits: &str) -> Self {
        let lab = ToyLab::default();
        let base = lab.commit(Some(&lab.commit(None, PROJECT)), edits);
        Self {
            lab,
            rules: GateRules {
                checks: checks.split(", ").map(Check::new).collect(),
                ..GateRules::default()
            },
            scope: TaskScope::default(),
            work: Work {
                landed_base: None,
                frozen: base.clone(),
                head: base.clone(),
                base,
                basis: Basis::Pending,
                is_repair: false,
                is_by_person: false,
            },
        }
    }

    pub fn listing(mut self, files: &str) -> Self {
        self.scope.files = files.split_whitespace().map(String::from).collect();
        self
    }

    pub fn verified_by(mut self, command: &str) -> Self {
        self.scope.verify.push(command.into());
        self
    }

    pub fn audited(mut self) -> Self {
        self.rules.audit = true;
        self
    }

    pub fn waived(mut self, kind: Kind, by: WaivedBy) -> Self {
        self.work.basis = Basis::Waived { kind, by };
        self
    }

    pub fn edit(mut self, edits: &str) -> Self {
        self.work.head = self.lab.commit(Some(&self.work.head), edits);
        self
    }

    pub fn gate(&self) -> Result<Gate<'_>, GateError> {
        Gate::open(&self.lab, &self.rules, &self.scope, &self.work)
    }

    /// Writes tests, which must be red, and freezes them.
    #[track_caller]
    pub fn red(mut self, edits: &str) -> Self {
        self = self.edit(edits);
        let proof = judge_red(&mut self.gate().unwrap()).unwrap();
        self.work.basis = Basis::Red { proof };
        self.work.frozen = self.work.head.clone();
        self
    }

    pub fn exceptions(&self) -> Result<Vec<Exception>, GateError> {
        run_experiments(&self.gate()?)
    }

    /// The green gate, after an auditor has approved what the experiments found.
    pub fn green(&self) -> Result<GreenVerdict, GateError> {
        let exceptions = self.exceptions()?;
        let audit = Audit {
            exceptions: exceptions.clone(),
            ..Audit::default()
        };
        judge_green(
            &self.gate()?,
            &self.work.head,
            &self.work.base,
            exceptions,
            Some(&audit),
        )
    }

    #[track_caller]
    pub fn proof(&self) -> Proof {
        match self.green().unwrap() {
            GreenVerdict::Green(proof, _) => proof,
            GreenVerdict::NeedsAudit(exceptions) => panic!("it needs {exceptions:?}"),
        }
    }

    /// `lands`, what the auditor is asked, or the name of the refusal.
    pub fn verdict(&self) -> String {
        let exceptions = match self.green() {
            Ok(GreenVerdict::NeedsAudit(exceptions)) => exceptions,
            Ok(GreenVerdict::Green(..)) if self.rules.audit => self.exceptions().unwrap(),
            Ok(GreenVerdict::Green(..)) => vec![],
            Err(error) => return name_of(&refusal(error)),
        };
        let kinds: Vec<String> = exceptions
            .iter()
            .map(|exception| format!("asks {:?}", exception.kind))
            .collect();
        if kinds.is_empty() {
            "lands".into()
        } else {
            kinds.join(", ")
        }
    }
}

pub fn refusal(error: GateError) -> Refusal {
    match error {
        GateError::Refused(refusal) => refusal,
        GateError::Failed(error) => panic!("{error}"),
    }
}

/// The name of its variant, or of the exception that nobody approved.
pub fn name_of(refusal: &Refusal) -> String {
    if let Refusal::NotApproved(exception) = refusal {
        return format!("unapproved {:?}", exception.kind);
    }
    let text = format!("{refusal:?}");
    text.split(['(', ' ']).next().unwrap().into()
}
