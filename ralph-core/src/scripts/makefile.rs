//! The part of a Makefile that defines a check.

use std::collections::{BTreeMap, BTreeSet};

use crate::regex;

#[derive(Default)]
struct Rule {
    prerequisites: Vec<String>,
    recipe: Vec<String>,
}

/// Whether `after` could let `targets` pass where `before` would not. Adding files and steps is
/// ordinary work.
pub fn weakens(before: &str, after: &str, targets: &BTreeSet<String>) -> bool {
    let (before, after) = (Makefile::read(before), Makefile::read(after));
    let (steps, new_steps) = (before.steps(targets), after.steps(targets));
    let programs: BTreeSet<&str> = steps
        .iter()
        .filter_map(|step| {
            Some(
                regex!(r"^\S+: [@+]*\$[({](\w+)")
                    .captures(step)?
                    .get(1)?
                    .as_str(),
            )
        })
        .collect();
    !steps.is_subset(&new_steps) || before.switches(&programs) != after.switches(&programs)
}

/// The commands that `targets` run.
pub fn recipes(makefile: &str, targets: &BTreeSet<String>) -> Vec<String> {
    let steps = Makefile::read(makefile).steps(targets);
    steps
        .iter()
        .filter_map(|step| {
            Some(
                step.split_once(": ")?
                    .1
                    .trim_start_matches(['@', '+'])
                    .to_owned(),
            )
        })
        .collect()
}

/// All that `make` runs with these `arguments`, in order, if this file says. A target that it has
/// no rule for is left as `make`.
pub fn commands(makefile: &str, arguments: &str) -> Option<String> {
    let makefile = Makefile::read(makefile);
    let mut goals: Vec<&str> = arguments
        .split_whitespace()
        .filter(|word| !regex!(r"^-|[=<>|]|^[0-9]+$").is_match(word))
        .collect();
    goals.extend(
        makefile
            .default_goal
            .as_deref()
            .filter(|_| goals.is_empty()),
    );
    let means_another_file = regex!(r" (-[Cf]|--(directory|file|makefile))").is_match(arguments);
    if means_another_file || !goals.iter().all(|goal| makefile.rules.contains_key(*goal)) {
        return None;
    }
    let (mut commands, mut seen) = (String::new(), BTreeSet::new());
    let mut pending: Vec<_> = goals.iter().rev().map(|goal| (*goal, false)).collect();
    while let Some((target, is_ready)) = pending.pop() {
        let Some(rule) = makefile.rules.get(target) else {
            let is_file = target.contains(['.', '/']) && !target.contains('$');
            commands.extend((!is_file).then(|| format!("make {target}\n")));
            continue;
        };
        if is_ready {
            commands.extend(rule.recipe.iter().map(|step| format!("{step}\n")));
        } else if seen.insert(target) {
            pending.push((target, true));
            pending.extend(
                rule.prerequisites
                    .iter()
                    .rev()
                    .map(|name| (name.as_str(), false)),
            );
        }
    }
    (!commands.is_empty()).then_some(commands)
}

#[derive(Default)]
struct Makefile {
    rules: BTreeMap<String, Rule>,
    default_goal: Option<String>,
    other_lines: Vec<String>,
}

impl Makefile {
    fn read(text: &str) -> Self {
        let mut makefile = Self::default();
        let (mut current, mut starts_new_recipe): (Vec<String>, bool) = (vec![], false);
        for line in text.replace("\\\n", " ").lines() {
            let uncommented = line.split('#').next().unwrap_or_default();
            if let Some(step) = line.strip_prefix('\t') {
                for target in &current {
                    let recipe = &mut makefile.rules.entry(target.clone()).or_default().recipe;
                    // A later recipe replaces an earlier one.
                    if starts_new_recipe {
                        recipe.clear();
                    }
                    recipe.push(step.trim().into());
                }
                starts_new_recipe = false;
            } else if let Some(rule) = regex!(r"^([^:=#]+)::?([^=]*)$").captures(uncommented) {
                (current, starts_new_recipe) =
                    (rule[1].split_whitespace().map(String::from).collect(), true);
                let goal = current
                    .iter()
                    .find(|target| !target.starts_with(['.', '%']));
                makefile.default_goal = makefile.default_goal.take().or(goal.cloned());
                for target in &current {
                    let prerequisites = rule[2].split_whitespace().map(String::from);
                    makefile
                        .rules
                        .entry(target.clone())
                        .or_default()
                        .prerequisites
                        .extend(prerequisites);
                }
            } else {
                let goal = regex!(r"^\.DEFAULT_GOAL\s*:*=\s*(\S+)")
                    .captures(line)
                    .map(|found| found[1].into());
                makefile.default_goal = goal.or(makefile.default_goal.take());
                makefile.other_lines.push(line.trim().into());
            }
        }
        makefile
    }

    /// `target: command` for each target, and for the checking targets that it depends on.
    fn steps(&self, targets: &BTreeSet<String>) -> BTreeSet<String> {
        let (mut steps, mut pending): (BTreeSet<_>, Vec<_>) =
            (BTreeSet::new(), targets.iter().collect());
        while let Some(target) = pending.pop() {
            let Some(rule) = self
                .rules
                .get(target)
                .filter(|_| steps.insert(target.clone()))
            else {
                continue;
            };
            steps.extend(rule.recipe.iter().map(|step| format!("{target}: {step}")));
            let is_phony = |name: &String| {
                self.rules
                    .get(".PHONY")
                    .is_some_and(|phony| phony.prerequisites.contains(name))
            };
            pending.extend(rule.prerequisites.iter().filter(|name| {
                is_phony(name) || regex!("^(test|check|lint)[a-z-]*$").is_match(name)
            }));
        }
        steps
    }

    /// What decides how recipes run, or whether their failure counts.
    fn switches(&self, programs: &BTreeSet<&str>) -> Vec<&String> {
        let decides = |line: &&String| {
            let name = regex!(r"^(?:export |override )*([.\w-]+)")
                .captures(line)
                .map(|found| found[1].to_owned())
                .unwrap_or_default();
            programs.contains(name.as_str())
                || ["SHELL", ".SHELLFLAGS", "MAKEFLAGS", "include", "-include"]
                    .contains(&name.as_str())
        };
        let special = self
            .rules
            .keys()
            .filter(|target| [".IGNORE", ".ONESHELL"].contains(&target.as_str()));
        self.other_lines
            .iter()
            .filter(decides)
            .chain(special)
            .collect()
    }
}
