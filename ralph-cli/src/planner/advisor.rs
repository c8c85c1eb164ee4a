//! The planner as the executor's advisor: it re-plans stuck tasks.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use ralph_core::Usage;
use ralph_core::prompts::Prompts;
use ralph_exec::{Advice, Advisor, NewTask, Stuck};
use ralph_plan::{FollowUp, Model, Planner, StuckTask, Workspace};

use crate::hints::planner_message;

pub struct PlannerAdvisor {
    pub model: Arc<dyn Model>,
    pub prompts: Prompts,
}

impl PlannerAdvisor {
    fn planner_in(&self, folder: &Path) -> Planner {
        Planner::new(self.model.clone(), Workspace::open(folder)).with_prompts(self.prompts.clone())
    }
}

#[async_trait]
impl Advisor for PlannerAdvisor {
    async fn replan(&self, stuck: Stuck<'_>) -> (Result<Advice, String>, Usage) {
        let planner = self.planner_in(stuck.folder);
        let task = StuckTask {
            task: stuck.task,
            context: stuck.context,
            failures: stuck.failures,
            diff: stuck.diff,
            notes: stuck.notes,
        };
        let answer = planner.replan(&task, Advice::MAX_PARTS).await;
        let advice = match answer {
            Ok(replan) if replan.question.trim().is_empty() => Ok(Advice::Retry {
                guidance: replan.guidance,
                first: replan.first.into_iter().map(new_task).collect(),
            }),
            Ok(replan) => Ok(Advice::Ask(replan.question.trim().into())),
            Err(error) => Err(planner_message(&error)),
        };
        (advice, planner.usage())
    }

    fn reports_cost(&self) -> bool {
        self.model.reports_cost()
    }
}

fn new_task(follow_up: FollowUp) -> NewTask {
    NewTask {
        title: follow_up.title,
        detail: follow_up.detail,
        kind: follow_up.kind,
    }
}
