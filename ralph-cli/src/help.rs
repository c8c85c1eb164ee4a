//! The top-level help, which lists the commands in groups.

use clap::CommandFactory;

use crate::args::Cli;
use crate::terminal::BOLD;

struct Group {
    title: &'static str,
    /// Separated by spaces.
    commands: &'static str,
}

const GROUPS: [Group; 5] = [
    Group {
        title: "Start here",
        commands: "demo plan exec merge pr",
    },
    Group {
        title: "Other ways to start",
        commands: "run do check worker",
    },
    Group {
        title: "Follow a run",
        commands: "status watch attach logs wait report serve",
    },
    Group {
        title: "Steer a run",
        commands: "pause resume retry skip tell take hand-back accept stop",
    },
    Group {
        title: "Set up and tidy",
        commands: "init doctor trust prompts notify monitor clean completions man schema",
    },
];

const EXAMPLES: &str = "  ralph demo                     See it work, with no key and no network
  ralph plan \"add CSV export\"    Write PRD.md and one spec a task
  ralph exec --detach            Work through it, and close the terminal
  ralph merge                    Bring the finished work home";

const FOOTER: &str =
    "`ralph COMMAND --help` has the options of each, and `ralph --version` the version.";

/// The parser of the command line, with this help.
pub fn parser() -> clap::Command {
    let parser = Cli::command();
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n\n");
    for group in GROUPS {
        template += &format!("{BOLD}{}:{BOLD:#}\n", group.title);
        for name in group.commands.split(' ') {
            let about = parser
                .find_subcommand(name)
                .and_then(clap::Command::get_about)
                .expect("each name in a group is a documented command");
            template += &format!("  {name:13}{about}\n");
        }
        template += "\n";
    }
    template += &format!("{BOLD}Examples:{BOLD:#}\n{EXAMPLES}\n\n{FOOTER}\n");
    parser.help_template(template)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group_of_the_help() {
        parser().debug_assert();
        let mut grouped: Vec<_> = GROUPS
            .iter()
            .flat_map(|group| group.commands.split(' '))
            .collect();
        let parser = parser();
        let mut visible: Vec<_> = parser
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
            .map(clap::Command::get_name)
            .collect();
        grouped.sort_unstable();
        visible.sort_unstable();
        assert_eq!(grouped, visible);
    }
}
