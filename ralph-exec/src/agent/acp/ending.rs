//! Telling how a turn ended. The protocol has no code for a usage limit or an outage, and some
//! agents report one as a normal end of their turn.

use jiff::ZonedDateTime;
use ralph_core::regex;
use ralph_core::text::{head, one_line, tail};
use serde_json::Value;

use super::habits::{Failures, Habits};
use super::turn::Turn;
use crate::agent::cli::MAX_ERROR_BYTES;
use crate::agent::report::read_report;
use crate::agent::reset_time::reset_time;
use crate::model::{AgentReport, Ending};

pub struct Judge {
    pub agent: String,
    pub setting: String,
    pub habits: Habits,
}

impl Judge {
    pub fn of_result(
        &self,
        result: &Value,
        turn: &Turn,
        has_changed_files: impl FnOnce() -> bool,
    ) -> Ending {
        let reason = result["stopReason"].as_str().unwrap_or("none");
        match reason {
            "end_turn" => {}
            "cancelled" => return Ending::Fault("it cancelled its own turn".into()),
            "refusal" => return Ending::Failed("the model refused to go on".into()),
            _ => {
                let reason = shortened(reason);
                return Ending::Failed(format!("the agent stopped for the reason `{reason}`"));
            }
        }
        if let Some(failure) = &turn.failure {
            return self.of_error(None, failure);
        }
        let has_heard_from_model = turn.has_called_a_tool
            || result["usage"]["outputTokens"].as_u64() > Some(0)
            || read_report(&turn.last_message) != AgentReport::default();
        if self.habits.failures != Failures::Unknown || has_heard_from_model || has_changed_files()
        {
            return Ending::Done;
        }
        match one_line(&tail(&turn.last_message, MAX_ERROR_BYTES)) {
            said if said.is_empty() => {
                Ending::Fault("it ended without doing or saying anything".into())
            }
            said => self.of_error(None, &said),
        }
    }

    /// An error that says nothing more is an outage: that spends nothing, and ends in time too.
    pub fn of_error(&self, code: Option<i64>, text: &str) -> Ending {
        let said = shortened(text);
        let stated = regex!(r"(?:^|: |HTTP |status )([45][0-9][0-9])\b").captures(&said);
        let status = code
            .filter(|code| (400..600).contains(code))
            .or_else(|| stated?[1].parse().ok());
        let names_bad_key =
            regex!(r"(?i-u)(invalid|incorrect) (x-)?api[ _-]key|api key not valid").is_match(&said);
        let names_bad_model =
            regex!(r"(?i)\bmodels?\b.{0,80}(not found|does not exist)").is_match(&said);
        let names_limit = regex!(r"(?i-u)quota|usage limit").is_match(&said);
        let names_context =
            regex!(r"(?i-u)context (window|length)|prompt is too long").is_match(&said);
        match status {
            _ if names_limit => Ending::UsageLimit {
                until: reset_time(&said, &ZonedDateTime::now()),
                message: said,
            },
            _ if names_context => Ending::Failed(said),
            _ if names_bad_key => self.refused_login(&said),
            _ if names_bad_model => self.unknown_model(&said),
            Some(401 | 403) => self.refused_login(&said),
            Some(402) => Ending::Fatal(format!(
                "{} has no credit: {said}. Add credit, or choose another `{}`",
                self.agent, self.setting
            )),
            Some(404) => self.unknown_model(&said),
            Some(400 | 413 | 422) => Ending::Fault(said),
            _ => Ending::Outage(said),
        }
    }

    pub fn refused_login(&self, said: &str) -> Ending {
        Ending::Fatal(format!(
            "{}'s login was refused: {}. {}",
            self.agent,
            shortened(said).trim_end_matches('.'),
            self.habits.log_in
        ))
    }

    pub fn unknown_model(&self, said: &str) -> Ending {
        Ending::Fatal(format!(
            "{} does not know the model: {}. Name another with `{}-model`",
            self.agent,
            shortened(said).trim_end_matches('.'),
            self.setting
        ))
    }
}

fn shortened(text: &str) -> String {
    head(&one_line(text), MAX_ERROR_BYTES)
}
