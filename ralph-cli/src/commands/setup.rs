//! `ralph init`, `trust`, `notify`, `completions`, `man` and `schema`.

use std::io::Write;
use std::process::ExitCode;

use ralph_exec::wake::{Happening, Wake};
use ralph_exec::{State, project};

use crate::args::{self, Flags};
use crate::display::{self, BAD, GOOD, say};
use crate::failure::{Doing, Failure, Result};
use crate::runs;
use crate::settings::{Settings, trust};

pub fn init() -> Result<()> {
    let folder = runs::project()?;
    let (path, detected) = (folder.join("ralph.toml"), project::detect(&folder));
    let agent = ["codex", "claude"].into_iter().find(|agent| which::which(agent).is_ok()).unwrap_or("codex");
    let quoted = |text: &String| toml::Value::from(text.as_str()).to_string();
    let checks = Some(detected.checks.iter().map(quoted).collect::<Vec<_>>().join(", "))
        .filter(|checks| !checks.is_empty())
        .unwrap_or("\"make test\"".into());
    let setup = detected.setup.as_ref().map_or("\"make deps\"".into(), quoted);
    let text = format!(
        "# Settings for Ralph. `ralph schema` describes them all.\n\n\
         # codex, claude, opencode or gemini\nagent = \"{agent}\"\n\n\
         # What must pass before a task lands. Unless you set it: the plan's own list, or else this.\n# checks = [{checks}]\n\n\
         # Installs dependencies in each worktree. Detected unless you set it.\n# setup = {setup}\n\n\
         # Ignored files that the tests need. They are never committed.\n# copy = [\".env\"]\n\n\
         # Paths that no agent may change.\n# protect = [\"migrations\"]\n\n\
         # Agents at work at once.\n# jobs = 3\n"
    );
    let mut file = std::fs::File::create_new(&path).map_err(|error| {
        Failure::new(format!("cannot create {}: {error}. Edit it, or delete it first", display::path(&path)))
    })?;
    file.write_all(text.as_bytes()).doing("write ralph.toml")?;
    say!("Wrote {}:\n\n{text}\nNext: `ralph doctor`, then `ralph plan \"your goal\"`", display::path(&path));
    Ok(())
}

pub fn trust() -> Result<()> {
    match trust::grant(&runs::project()?)?.as_str() {
        "" => say!("ralph.toml asks for nothing that needs trust."),
        asked => say!("Trusted, until these change:\n{}", asked.trim_end()),
    }
    Ok(())
}

pub async fn notify(test: bool, wake: Option<String>) -> Result<ExitCode> {
    let project = runs::project()?;
    let message = Wake::new(Happening::Test, "test", &State::default());
    let mut all_work = true;
    for sink in Settings::load(&project, &Flags { wake, ..Flags::default() })?.sinks()? {
        match if test { Some(sink.deliver(&message, &project).await) } else { None } {
            None => say!("{sink}"),
            Some(Ok(())) => say!("{GOOD}sent{GOOD:#}    {sink}"),
            Some(Err(error)) if sink.is_best_effort() => say!("none    {sink}: {error}"),
            Some(Err(error)) => {
                all_work = false;
                say!("{BAD}failed{BAD:#}  {sink}: {error}");
            }
        }
    }
    Ok(super::verdict(all_work))
}

pub fn completions(shell: clap_complete::Shell) {
    let mut script = vec![];
    clap_complete::generate(shell, &mut args::command(), "ralph", &mut script);
    say!("{}", String::from_utf8_lossy(&script));
}

/// One page, with a section for each command.
pub fn man() -> Result<()> {
    let (mut command, mut page) = (args::command(), vec![]);
    command.build();
    let top = clap_mangen::Man::new(command.clone());
    top.render_title(&mut page)
        .and_then(|()| top.render_name_section(&mut page))
        .and_then(|()| top.render_synopsis_section(&mut page))
        .doing("write the man page")?;
    let mut page = String::from_utf8_lossy(&page).into_owned() + ".SH COMMANDS\n";
    for command in command.get_subcommands_mut().filter(|command| !command.is_hide_set()) {
        let help: String = command
            .clone()
            .term_width(72)
            .render_long_help()
            .to_string()
            .lines()
            .map(|line| format!("\\&{}\n", line.replace('\\', "\\e")))
            .collect();
        page += &format!(".SS \"ralph {}\"\n.nf\n{help}.fi\n", command.get_name());
    }
    say!("{page}");
    Ok(())
}

pub fn schema() {
    say!("{:#}", Settings::schema());
}
