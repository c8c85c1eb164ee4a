//! What a supervisor knows of the workers, and which of them gets a job.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use ralph_core::TaskId;

use super::messages::{Card, VERSION};
use crate::model::WorkerStatus;

/// A worker shows itself every second or two. After this long it gets no more jobs.
const AWAY_AFTER: SignedDuration = SignedDuration::from_secs(10);
/// Only then is the user told that it has gone, since it may just be starting again.
const GONE_AFTER: SignedDuration = SignedDuration::from_mins(1);

struct Member {
    card: Card,
    /// The time of its latest poll, by the server's clock.
    polled: Timestamp,
    /// When it was last known to be there, by this machine's clock.
    seen: Option<Timestamp>,
    /// Whether it has dropped a job since.
    is_lost: bool,
    unfit: Option<String>,
    /// Until when each of its agents cannot be used.
    rests: HashMap<String, Timestamp>,
    agents_at_work: usize,
    gates_at_work: usize,
}

impl Member {
    fn was_seen_within(&self, time: SignedDuration, now: Timestamp) -> bool {
        self.seen.is_some_and(|seen| now < seen + time)
    }

    fn is_there(&self, now: Timestamp) -> bool {
        !self.is_lost && self.was_seen_within(AWAY_AFTER, now)
    }

    /// Why it can do no job of the run.
    fn problem(&self) -> Option<String> {
        let version = &self.card.version;
        let mismatch = || format!("it is {version}, and this is {VERSION}");
        (version != VERSION).then(mismatch).or(self.unfit.clone())
    }

    fn objection(&self, need: &Need) -> Option<String> {
        let lacks = |agent: &&str| !self.card.agents.iter().any(|own| own == agent);
        let missing = need.agent.filter(lacks);
        self.problem()
            .or(missing.map(|agent| format!("it has no agent `{agent}` that is ready")))
    }

    fn rest(&self, agent: Option<&str>, now: Timestamp) -> Option<Timestamp> {
        let until = self.rests.get(agent?)?;
        (now < *until).then_some(*until)
    }
}

/// What a job asks of its worker. Workers are known by their queues.
#[derive(Default)]
pub struct Need<'a> {
    /// A gate needs none.
    pub agent: Option<&'a str>,
    /// The worker that has the job's files or results at hand.
    pub prefers: Option<String>,
    /// Whether it waits for that one, as a conversation must.
    pub insists: bool,
}

/// Why no worker can have a job.
#[derive(Debug, PartialEq)]
pub enum Shortage {
    /// Those that could do it have no free seat.
    Busy,
    /// Those that could do it are not there just now.
    Away,
    /// Why each that is there cannot do it.
    Nobody(Vec<String>),
}

#[derive(Default)]
pub struct Fleet {
    members: BTreeMap<String, Member>,
    /// The worker on which each task's tests were written, until its build starts.
    pub awaited: HashMap<TaskId, String>,
}

impl Fleet {
    /// Takes in the server's list of pollers, which goes on listing one for minutes after it died.
    pub fn take_in(&mut self, pollers: Vec<(Card, Timestamp)>, now: Timestamp) {
        for (card, polled) in pollers {
            match self.members.get_mut(&card.queue) {
                Some(member) if member.polled == polled => {}
                Some(member) => {
                    member.polled = polled;
                    member.seen = Some(now);
                    member.is_lost = false;
                }
                None => {
                    // If the two clocks disagree, it is seen once it has polled again.
                    let is_recent = now.duration_since(polled).abs() < AWAY_AFTER;
                    let member = Member {
                        card,
                        polled,
                        seen: is_recent.then_some(polled.min(now)),
                        is_lost: false,
                        unfit: None,
                        rests: HashMap::new(),
                        agents_at_work: 0,
                        gates_at_work: 0,
                    };
                    self.members.insert(member.card.queue.clone(), member);
                }
            }
        }
    }

    pub fn choose(&self, need: &Need, now: Timestamp) -> Result<Card, Shortage> {
        let seen = self.members.values().filter(|member| member.seen.is_some());
        let (able, unable): (Vec<_>, Vec<_>) =
            seen.partition(|member| member.objection(need).is_none());
        if able.is_empty() {
            let there = unable.into_iter().filter(|member| member.is_there(now));
            let objections = there.filter_map(|member| {
                Some(format!("{}: {}", member.card.name, member.objection(need)?))
            });
            return Err(Shortage::Nobody(objections.collect()));
        }
        let mut there = Vec::from_iter(able.into_iter().filter(|member| member.is_there(now)));
        // If all are at their usage limits, the first to reset says so itself.
        let Some(first_rest) = there.iter().map(|it| it.rest(need.agent, now)).min() else {
            return Err(Shortage::Away);
        };
        there.retain(|member| member.rest(need.agent, now) == first_rest);

        let is_preferred = |member: &Member| Some(&member.card.queue) == need.prefers.as_ref();
        if need.insists && there.iter().any(|member| is_preferred(member)) {
            there.retain(|member| is_preferred(member));
        }
        if need.agent.is_some() {
            there.retain(|member| member.agents_at_work < member.card.jobs);
        }
        let best = there.into_iter().min_by_key(|member| {
            let room = self.room(member, need);
            let has_room = need.agent.is_some() || room > 0;
            Reverse((is_preferred(member) && has_room, room))
        });
        best.map(|member| member.card.clone()).ok_or(Shortage::Busy)
    }

    /// Those that are there, and of which nothing is known that would keep them from a job.
    pub fn usable(&self, now: Timestamp) -> Vec<Card> {
        let members = self.members.values();
        let usable = members.filter(|member| member.is_there(now) && member.problem().is_none());
        usable.map(|member| member.card.clone()).collect()
    }

    /// A task at the red gate is about to want its seat again, so that counts as taken.
    fn room(&self, member: &Member, need: &Need) -> isize {
        let (places, taken) = if need.agent.is_some() {
            let awaited = self.awaited.values();
            let returning = awaited.filter(|queue| **queue == member.card.queue).count();
            (member.card.jobs, member.agents_at_work + returning)
        } else {
            (member.card.check_jobs, member.gates_at_work)
        };
        places.cast_signed() - taken.cast_signed()
    }

    /// Counts a job that begins, with 1, or ends, with -1.
    pub fn count(&mut self, worker: &Card, has_agent: bool, change: isize) {
        if let Some(member) = self.members.get_mut(&worker.queue) {
            let count = if has_agent {
                &mut member.agents_at_work
            } else {
                &mut member.gates_at_work
            };
            *count = count.saturating_add_signed(change);
        }
    }

    pub fn mark_lost(&mut self, worker: &Card) {
        if let Some(member) = self.members.get_mut(&worker.queue) {
            member.is_lost = true;
        }
    }

    pub fn mark_unfit(&mut self, worker: &Card, why: String) {
        if let Some(member) = self.members.get_mut(&worker.queue) {
            member.unfit = Some(why);
        }
    }

    /// Says whether another worker's login can stand in meanwhile.
    pub fn rest(&mut self, worker: &Card, agent: &str, until: Timestamp, now: Timestamp) -> bool {
        if let Some(member) = self.members.get_mut(&worker.queue) {
            member.rests.insert(agent.into(), until);
        }
        let need = Need {
            agent: Some(agent),
            ..Need::default()
        };
        self.members.values().any(|member| {
            member.card != *worker
                && member.is_there(now)
                && member.objection(&need).is_none()
                && member.rest(need.agent, now).is_none()
        })
    }

    /// The workers that have not gone, by name. One that was started again is listed once.
    pub fn statuses(&self, now: Timestamp) -> Vec<WorkerStatus> {
        let members = self.members.values();
        let mut members = Vec::from_iter(members.filter(|it| it.was_seen_within(GONE_AFTER, now)));
        members.sort_by_key(|member| (&member.card.name, !member.is_there(now)));
        members.dedup_by(|next, kept| next.card.name == kept.card.name && !next.is_there(now));
        let status = |member: &Member| WorkerStatus {
            name: member.card.name.clone(),
            agents: member.card.agents.clone(),
            jobs: member.card.jobs,
            check_jobs: member.card.check_jobs,
            problem: if member.is_there(now) {
                member.problem()
            } else {
                Some("it is out of reach".into())
            },
        };
        members.into_iter().map(status).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::constant(1_000_000, 0);
    const HOUR: SignedDuration = SignedDuration::from_hours(1);

    fn card(name: &str) -> Card {
        Card {
            name: name.into(),
            version: VERSION.into(),
            queue: name.into(),
            agents: vec!["codex".into()],
            jobs: 2,
            check_jobs: 1,
        }
    }

    fn codex(prefers: Option<&str>, insists: bool) -> Need<'static> {
        Need {
            agent: Some("codex"),
            prefers: prefers.map(String::from),
            insists,
        }
    }

    #[test]
    fn a_job_goes_to_a_worker_that_can_do_it_and_has_room() {
        type Change = fn(&mut Fleet);
        let fill_a: Change = |fleet| fleet.count(&card("a"), true, 2);
        let to = |name| Ok(card(name));
        let gate_near_a = || Need {
            prefers: Some("a".into()),
            ..Need::default()
        };
        let claude = Need {
            agent: Some("claude"),
            ..Need::default()
        };
        let lack_claude =
            ["a", "b"].map(|it| format!("{it}: it has no agent `claude` that is ready"));
        let rows: [(Change, Need, Result<Card, Shortage>); 11] = [
            (
                |it| it.count(&card("a"), true, 1),
                codex(None, false),
                to("b"),
            ),
            (
                |it| it.count(&card("a"), true, 1),
                codex(Some("a"), false),
                to("a"),
            ),
            (fill_a, codex(Some("a"), false), to("b")),
            (fill_a, codex(Some("a"), true), Err(Shortage::Busy)),
            (
                |it| it.mark_lost(&card("a")),
                codex(Some("a"), true),
                to("b"),
            ),
            (
                |it| _ = it.awaited.insert("T1".into(), "a".into()),
                codex(None, false),
                to("b"),
            ),
            (
                |it| assert!(it.rest(&card("a"), "codex", NOW + HOUR, NOW)),
                codex(Some("a"), true),
                to("b"),
            ),
            (
                |it| it.mark_unfit(&card("a"), "no cargo".into()),
                gate_near_a(),
                to("b"),
            ),
            (fill_a, gate_near_a(), to("a")),
            (|it| it.count(&card("a"), false, 1), gate_near_a(), to("b")),
            (|_| (), claude, Err(Shortage::Nobody(lack_claude.into()))),
        ];
        for (row, (change, need, expected)) in rows.into_iter().enumerate() {
            let mut fleet = Fleet::default();
            fleet.take_in(vec![(card("a"), NOW), (card("b"), NOW)], NOW);
            change(&mut fleet);
            assert_eq!(fleet.choose(&need, NOW), expected, "row {row}");
        }
    }

    #[test]
    fn with_every_login_at_its_limit_the_first_to_reset_is_asked() {
        let mut fleet = Fleet::default();
        fleet.take_in(vec![(card("a"), NOW), (card("b"), NOW)], NOW);
        assert!(fleet.rest(&card("a"), "codex", NOW + HOUR * 2, NOW));
        assert!(!fleet.rest(&card("b"), "codex", NOW + HOUR, NOW));
        let choice = fleet.choose(&codex(None, false), NOW);
        assert_eq!(choice, Ok(card("b")));
    }

    #[test]
    fn a_worker_is_there_while_it_polls_whatever_the_servers_clock_says() {
        let (mut fleet, any) = (Fleet::default(), Need::default());
        fleet.take_in(vec![(card("a"), NOW - HOUR)], NOW);
        assert_eq!(fleet.choose(&any, NOW), Err(Shortage::Nobody(vec![])));
        let polled_again = vec![(card("a"), NOW - HOUR / 2)];
        fleet.take_in(polled_again.clone(), NOW);
        assert_eq!(fleet.choose(&any, NOW), Ok(card("a")));
        fleet.take_in(polled_again, NOW + AWAY_AFTER);
        assert_eq!(fleet.choose(&any, NOW + AWAY_AFTER), Err(Shortage::Away));
        assert_eq!(fleet.statuses(NOW + AWAY_AFTER).len(), 1);
        assert_eq!(fleet.statuses(NOW + GONE_AFTER), []);
    }
}
