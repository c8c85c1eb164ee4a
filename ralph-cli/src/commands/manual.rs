//! The program's descriptions of itself: `ralph completions`, `man` and `schema`.

use std::io;

use clap_complete::Shell;
use clap_mangen::Man;

use crate::failure::{OrCannot, Result};
use crate::help;
use crate::settings::Settings;
use crate::terminal::outln;

const MAN_PAGE_COLUMNS: usize = 72;

pub fn completions(shell: Shell) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut help::parser(), "ralph", &mut script);
    outln!("{}", String::from_utf8_lossy(&script));
}

pub fn schema() {
    outln!("{:#}", Settings::json_schema());
}

/// One page, with a section for each command.
pub fn man_page() -> Result<()> {
    let mut parser = help::parser();
    parser.build();
    let mut page = opening_sections(parser.clone()).or_cannot("write the man page")?;
    page += ".SH COMMANDS\n";
    for command in parser.get_subcommands() {
        if !command.is_hide_set() {
            page += &command_section(command);
        }
    }
    outln!("{page}");
    Ok(())
}

fn opening_sections(parser: clap::Command) -> io::Result<String> {
    let man = Man::new(parser);
    let mut roff = Vec::new();
    man.render_title(&mut roff)?;
    man.render_name_section(&mut roff)?;
    man.render_synopsis_section(&mut roff)?;
    Ok(String::from_utf8_lossy(&roff).into_owned())
}

/// A command's `--help`, with its line breaks kept.
fn command_section(command: &clap::Command) -> String {
    let help = command
        .clone()
        .term_width(MAN_PAGE_COLUMNS)
        .render_long_help();
    let body: String = help.to_string().lines().map(literal_roff_line).collect();
    format!(".SS \"ralph {}\"\n.nf\n{body}.fi\n", command.get_name())
}

/// In roff, `\e` is a backslash, and `\&` keeps a leading dot from starting a request.
fn literal_roff_line(line: &str) -> String {
    format!("\\&{}\n", line.replace('\\', "\\e"))
}
