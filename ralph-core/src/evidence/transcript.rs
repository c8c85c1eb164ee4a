//! Results that runners print as they go: `cargo test`, nextest and `go test -v`.

use std::collections::HashSet;

use super::{Status, TestResults};
use crate::regex;

/// Reads a check's output line by line, in bounded memory.
#[derive(Debug, Default)]
pub struct Transcript {
    results: TestResults,
    libtest: Libtest,
    nextest: Option<Nextest>,
    /// Go names a package only after its tests.
    go_pending: Vec<(String, Status)>,
}

#[derive(Debug, Default)]
struct Libtest {
    binary: String,
    stage: Stage,
    /// A test whose verdict was pushed to a later line by its own output.
    pending: Option<String>,
}

#[derive(Debug, Default)]
struct Nextest {
    seen: HashSet<String>,
    in_summary: bool,
}

#[derive(Debug, Default, PartialEq)]
enum Stage {
    #[default]
    Idle,
    Listing,
    /// Captured output follows, in which anything can look like a result.
    Explaining,
}

impl Transcript {
    /// Takes the next line of standard output and standard error, without colour.
    pub fn line(&mut self, line: &str) {
        let line = line.trim_end();
        if let Some(package) =
            line.strip_prefix("error: could not compile ").filter(|_| self.libtest.stage == Stage::Idle)
        {
            self.results.broken.push(package.into());
        }
        self.libtest(line);
        self.nextest(line.trim_start());
        self.go(line);
    }

    /// What was reported.
    pub fn finish(mut self) -> TestResults {
        self.end_binary();
        self.results
    }

    fn end_binary(&mut self) {
        if std::mem::take(&mut self.libtest.stage) == Stage::Listing {
            self.results.broken.push(format!("{} ended before its tests did", self.libtest.binary));
        }
    }

    fn libtest(&mut self, line: &str) {
        let trimmed = line.trim_start();
        if line.starts_with("test result: ") {
            self.libtest.stage = Stage::Idle;
        }
        if self.libtest.stage == Stage::Explaining {
            return;
        }
        if trimmed.starts_with("Running ") || trimmed.starts_with("Doc-tests ") {
            if let Some(found) =
                regex!(r"^Running (?:unittests )?(\S.*) \(.*/(.+)-[0-9a-f]+\)$|^(Doc-tests \S+)$")
                    .captures(trimmed)
            {
                self.end_binary();
                let parts =
                    [2, 1, 3].into_iter().filter_map(|group| found.get(group)).map(|part| part.as_str());
                self.libtest.binary = parts.collect::<Vec<_>>().join(" ");
            }
        } else if line.starts_with("running ")
            && !self.libtest.binary.is_empty()
            && regex!("^running [0-9]+ tests?$").is_match(line)
        {
            self.libtest.stage = Stage::Listing;
        } else if self.libtest.stage == Stage::Listing {
            self.libtest_result(line);
        }
    }

    fn libtest_result(&mut self, line: &str) {
        if line == "failures:" || line == "successes:" {
            self.libtest.stage = Stage::Explaining;
            return;
        }
        let mut verdict = line;
        if let Some(found) = regex!(
            r"test (.+?)(?: \(line [0-9]+\))?(?: - (?:should panic|compile|compile fail))? \.\.\. ?(.*)"
        )
        .captures(line)
        {
            self.libtest.pending = Some(found[1].into());
            verdict = found.get(2).map_or("", |rest| rest.as_str());
        }
        let status = match verdict.split([',', ' ']).next() {
            Some("ignored") => Status::Skipped,
            _ if verdict.ends_with("FAILED") => Status::Failed,
            _ if verdict.ends_with("ok") => Status::Passed,
            _ => return,
        };
        if let Some(name) = self.libtest.pending.take() {
            self.results.record([self.libtest.binary.as_str(), &name], status);
        }
    }

    fn nextest(&mut self, line: &str) {
        if line.starts_with("Starting ") && line.contains(" across ") {
            self.nextest = Some(Nextest::default());
        }
        let Some(Nextest { seen, in_summary }) = &mut self.nextest else { return };
        *in_summary |= line.starts_with("Summary [");
        let result = regex!(
            r"^(TRY [0-9]+ )?(PASS|LEAK|SKIP|FAIL|TIMEOUT|ABORT|SIG[A-Z]+|LEAK-FAIL) \[[^\]]*\] +(?:\([^)]*\) +)?(\S+) +(\S.*)$"
        );
        let Some(found) = result.captures(line) else { return };
        let status = match &found[2] {
            "PASS" | "LEAK" => Status::Passed,
            "SKIP" => Status::Skipped,
            _ => Status::Failed,
        };
        // The summary repeats failures; and a try that failed may be followed by one that passes.
        let may_retry = found.get(1).is_some() && status == Status::Failed && !*in_summary;
        if !may_retry && seen.insert(format!("{} {}", &found[3], &found[4])) {
            self.results.record([&found[3], &found[4]], status);
        }
    }

    fn go(&mut self, line: &str) {
        if line.starts_with("{\"Time\"") {
            let event: serde_json::Value = serde_json::from_str(line).unwrap_or_default();
            return self.go(event["Output"].as_str().unwrap_or_default().trim_end());
        }
        if let Some((verdict, rest)) =
            line.trim_start().strip_prefix("--- ").and_then(|rest| rest.split_once(": "))
        {
            let status = [("PASS", Status::Passed), ("FAIL", Status::Failed), ("SKIP", Status::Skipped)];
            let status = status.into_iter().find(|(word, _)| *word == verdict);
            self.go_pending.extend(
                rest.rsplit_once(" (").zip(status).map(|((name, _), (_, status))| (name.into(), status)),
            );
        } else if let Some(rest) = line.strip_prefix("ok  \t").or_else(|| line.strip_prefix("FAIL\t")) {
            let package = rest.split_whitespace().next().unwrap_or_default();
            if line.starts_with("FAIL") && self.go_pending.iter().all(|(_, status)| *status != Status::Failed)
            {
                self.results.broken.push(rest.into());
            }
            for (name, status) in self.go_pending.drain(..) {
                self.results.record([package, &name], status);
            }
        }
    }
}
