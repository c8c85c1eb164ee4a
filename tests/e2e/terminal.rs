//! A terminal of 80 by 24 in which `ralph` runs, on a tmux server of the test's own.

use std::time::{Duration, Instant};

use crate::world::{RALPH, Ran, World, has, until};

pub struct Terminal<'a>(&'a World);

impl World {
    /// Runs `ralph` in a terminal, which shows its exit status afterwards and stays open.
    pub fn terminal(&self, args: &str) -> Terminal<'_> {
        let output = self
            .command("tmux")
            .args(["-L", "terminal", "-f", "/dev/null", "-u"])
            .args(["new-session", "-d", "-x", "80", "-y", "24"])
            .args(["sh", "-c"])
            .arg(format!(r#"{RALPH} {args}; echo "exit $?"; exec cat"#))
            .output()
            .unwrap();
        Ran::of(output).exits(0);
        Terminal(self)
    }
}

impl Terminal<'_> {
    pub fn tmux(&self, args: &str) -> String {
        self.0.sh(&format!("tmux -L terminal {args}"))
    }

    /// Waits until the screen shows `part`, and gives the screen.
    #[track_caller]
    pub fn shows(&self, part: &str) -> String {
        // This gives up sooner than `until` would, so that the failure can show the screen.
        let deadline = Instant::now() + Duration::from_secs(60);
        let mut screen = String::new();
        until(part, || {
            screen = self.tmux("capture-pane -p -J");
            screen.contains(part) || Instant::now() > deadline
        });
        has(&screen, part);
        screen
    }

    pub fn press(&self, keys: &str) {
        self.tmux(&format!("send-keys {keys}"));
    }
}
