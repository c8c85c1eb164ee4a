//! Reads a checklist and says what is left: `cargo run -p ralph-core --example validate -- PRD.md`.

use std::process::ExitCode;

use ralph_core::checklist::Checklist;

const SAMPLE: &str = "- [x] T1 Parse dates\n- [ ] T2 Sort by date\n  - needs: T1\n";

fn main() -> ExitCode {
    let read = std::env::args().nth(1).map_or_else(
        || Checklist::parse("sample.md", SAMPLE),
        |path| Checklist::load(path, None),
    );
    match read {
        Ok(plan) => {
            plan.tasks
                .iter()
                .filter(|task| !task.done)
                .for_each(|task| println!("{} {}", task.id, task.title));
            println!("{}", plan.progress());
            ExitCode::SUCCESS
        }
        Err(faults) => {
            eprintln!("{faults}");
            ExitCode::FAILURE
        }
    }
}
