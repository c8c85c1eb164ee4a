//! Which agent and which model do each part of the work.

use serde::{Deserialize, Serialize};

use super::step::Step;

/// An agent and a model. What is left out is the run's own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentChoice {
    /// The agent's name.
    pub agent: Option<String>,
    /// The model to ask that agent for.
    pub model: Option<String>,
}

/// A choice for each role.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Roles {
    /// Writes the tests, and referees disputes about them.
    pub tests: AgentChoice,
    /// Writes the code, and repairs merges.
    pub build: AgentChoice,
    /// Audits finished work. Its agent is by default the fallback, if the run has one: a model
    /// is slow to see the faults of its own kind.
    pub audit: AgentChoice,
}

/// The names of a run's agents, and their roles.
#[derive(Clone, Debug)]
pub(crate) struct Roster {
    pub agent: String,
    pub fallback: Option<String>,
    /// Every agent that the run has.
    pub all: Vec<String>,
    pub roles: Roles,
}

impl Roster {
    /// Who may do `step` of a task that has made `own_choice`, best first.
    pub fn in_order<'a>(&'a self, step: Step, own_choice: &'a AgentChoice) -> Vec<&'a str> {
        let chosen = self.choice(step, own_choice).0;
        [
            Some(chosen),
            Some(self.agent.as_str()),
            self.fallback.as_deref(),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// A model's name means nothing to an agent that stands in for the chosen one.
    pub fn model<'a>(
        &'a self,
        step: Step,
        own_choice: &'a AgentChoice,
        agent: &str,
    ) -> Option<&'a str> {
        let (chosen, model) = self.choice(step, own_choice);
        model.filter(|_| chosen == agent)
    }

    fn choice<'a>(&'a self, step: Step, own: &'a AgentChoice) -> (&'a str, Option<&'a str>) {
        let role = match step {
            Step::Audit => &self.roles.audit,
            Step::Tests => &self.roles.tests,
            _ => &self.roles.build,
        };
        let usual = match &self.fallback {
            Some(fallback) if step == Step::Audit && role.model.is_none() => fallback,
            _ => &self.agent,
        };
        let of_role = role.agent.as_ref().unwrap_or(usual);
        // A task does not choose its own judge.
        if step == Step::Audit {
            return (of_role, role.model.as_deref());
        }
        match &own.agent {
            Some(agent) if agent != of_role => (agent, own.model.as_deref()),
            _ => (of_role, own.model.as_deref().or(role.model.as_deref())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choice(text: &str) -> AgentChoice {
        let (agent, model) = text.split_once('/').unwrap();
        let named = |name: &str| (!name.is_empty()).then(|| name.to_owned());
        AgentChoice {
            agent: named(agent),
            model: named(model),
        }
    }

    #[test]
    fn the_task_chooses_before_the_role_and_the_role_before_the_run() {
        for (step, role, task, expected) in [
            (Step::Build, "/", "/", "main/"),
            (Step::Build, "/small", "/", "main/small"),
            (Step::Repair, "other/small", "/", "other/small"),
            (Step::Tests, "other/small", "/large", "other/large"),
            (Step::Build, "other/small", "third/", "third/"),
            (Step::Build, "other/small", "other/", "other/small"),
            (Step::Audit, "/", "/", "spare/"),
            (Step::Audit, "/large", "/", "main/large"),
            (Step::Audit, "other/large", "third/small", "other/large"),
        ] {
            let roster = Roster {
                agent: "main".into(),
                fallback: Some("spare".into()),
                all: vec![],
                roles: Roles {
                    tests: choice(role),
                    build: choice(role),
                    audit: choice(role),
                },
            };
            let task = choice(task);
            let agent = roster.in_order(step, &task)[0];
            let model = roster.model(step, &task, agent).unwrap_or("");
            assert_eq!(format!("{agent}/{model}"), expected, "{step} {role}");
            assert_eq!(roster.model(step, &task, "a stand-in"), None);
        }
    }
}
