//! Starting a worktree's services, waiting for them, and always stopping them.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream};
use std::time::{Duration, Instant};

use ralph_core::checks::Instrumented;
use ralph_core::ecosystem::Variable;
use ralph_core::results::Exit;
use ralph_core::services::{Service, ServiceFailure};
use ralph_core::text::one_line;
use tokio::runtime::Handle;

use super::prepared::PreparedWorktree;
use super::shell::{Shell, command};
use crate::error::{Error, Result};
use crate::os::files::regular_file_within;
use crate::os::process::{Output, Process, ProcessMark, Streams};
use crate::store::Log;

const START_TIME: Duration = Duration::from_mins(2);
/// The last service on a port may take a moment to let go of it.
const RELEASE_TIME: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(50);
const MAX_OUTPUT_BYTES: u64 = 2000;

/// Runs the command in `$1` with its output in the file `$2`. Its input is Ralph's tether, so even
/// if Ralph is killed the service ends.
const WRAPPER: &str =
    r#"exec 3<&0 >"$2" 2>&1; { read -r _ <&3; kill 0; } & sh -c "$1" </dev/null 3<&-"#;

/// The services of one worktree. Dropping this stops them.
#[derive(Default)]
pub struct RunningServices {
    processes: Vec<Process>,
    /// Those that did not start, which is no error: the work may be to make them start.
    pub failures: Vec<ServiceFailure>,
}

impl RunningServices {
    /// Starts each once the one before it is ready.
    pub fn start(services: &[Service], place: &PreparedWorktree, shell: &Shell) -> Result<Self> {
        let mut running = Self::default();
        for (index, service) in services.iter().enumerate() {
            let start = Start {
                service,
                port: place.service_port(index),
                place,
                shell,
            };
            match start.run()? {
                Ok(process) => running.processes.push(process),
                Err(cause) => {
                    let failure = start.failure(cause);
                    shell.log.line(&format!("{failure}\n{}", failure.output));
                    running.failures.push(failure);
                }
            }
        }
        Ok(running)
    }
}

impl Drop for RunningServices {
    fn drop(&mut self) {
        // A database waits for its clients, which were started after it.
        while let Some(process) = self.processes.pop() {
            Handle::current().block_on(process.stop(|_| {}));
        }
    }
}

struct Start<'a> {
    service: &'a Service,
    port: u16,
    place: &'a PreparedWorktree<'a>,
    shell: &'a Shell<'a>,
}

impl Start<'_> {
    /// The service once it is ready, or else why it is not.
    fn run(&self) -> Result<Result<Process, String>> {
        let Service { name, .. } = self.service;
        let _activity = self.shell.log.busy(&format!("starting the service {name}"));
        self.shell
            .log
            .line(&format!("$ {} &", self.service.command));
        let began = Instant::now();
        while self.answers() {
            if began.elapsed() > RELEASE_TIME {
                return Ok(Err(format!(
                    "cannot have the port {}, which another program holds",
                    self.port
                )));
            }
            std::thread::sleep(POLL);
        }

        let mut wrapper = command(self.place, &self.script(WRAPPER))?;
        wrapper
            .arg(&self.service.command)
            .arg(self.place.service_log(name));
        let mark = ProcessMark::new(self.shell.run_id);
        let mut process = Process::start_tethered(wrapper, Some(mark), Streams::Merged)?;
        let time_limit = START_TIME.min(self.shell.time_limit);
        while let Some(lack) = self.why_not_ready(time_limit)? {
            let next = async { tokio::time::timeout(POLL, process.next()).await };
            if let Ok(Output::Exit(status)) = Handle::current().block_on(next) {
                return Ok(Err(format!(
                    "exited with status {status} before it was ready"
                )));
            }
            if self.shell.cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            if began.elapsed() > time_limit {
                let seconds = time_limit.as_secs();
                return Ok(Err(format!("was not ready after {seconds}s: {lack}")));
            }
        }
        Ok(Ok(process))
    }

    fn script(&self, code: &str) -> Instrumented {
        Instrumented {
            command: code.into(),
            variables: vec![Variable::Set("PORT", self.port.to_string())],
            ..Instrumented::default()
        }
    }

    /// `localhost` is either address, depending on the server.
    fn answers(&self) -> bool {
        let addresses: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        let connects =
            |address| TcpStream::connect_timeout(&(address, self.port).into(), POLL).is_ok();
        addresses.into_iter().any(connects)
    }

    fn why_not_ready(&self, time_limit: Duration) -> Result<Option<String>> {
        let ready = &self.service.ready;
        if !self.answers() {
            return Ok(Some(format!("nothing listens on its port, {}", self.port)));
        }
        if ready.is_empty() {
            return Ok(None);
        }
        // Its failures are expected, and would only fill the log.
        let quiet = Shell {
            log: &Log::default(),
            time_limit,
            ..*self.shell
        };
        let run = quiet.run(self.place, ready, &self.script(ready))?;
        let lack = format!("`{ready}` fails {}", run.output);
        Ok((run.exit != Exit::Code(0)).then(|| one_line(&lack)))
    }

    fn failure(&self, cause: String) -> ServiceFailure {
        let name = &self.service.name;
        let log = regular_file_within(&self.place.service_log(name), self.place.temporary());
        let output = log.and_then(|log| end_of(File::open(log).ok()?));
        ServiceFailure {
            name: name.clone(),
            cause,
            output: self
                .shell
                .log
                .redact(output.as_deref().unwrap_or("").trim()),
        }
    }
}

fn end_of(mut file: File) -> Option<String> {
    let start = file.metadata().ok()?.len().saturating_sub(MAX_OUTPUT_BYTES);
    file.seek(SeekFrom::Start(start)).ok()?;
    let mut end = vec![];
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut end).ok()?;
    Some(String::from_utf8_lossy(&end).into_owned())
}
