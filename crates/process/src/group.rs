//! Starts a command so that it can be killed with all that it starts.

use std::io;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

/// Kills its own group when its input closes, which happens even if this process is killed. It is told
/// the command's id because some commands, such as `timeout`, move to a group of their own. The trap
/// lets it outlive a script's `kill 0`.
const WATCHDOG: &str =
    "trap '' HUP INT TERM; read -r command; read -r _; kill -9 ${command:+-$command} 0";

/// Killed when dropped, so that a cancelled run leaves nothing behind.
#[derive(Default)]
pub struct Group {
    leaders: Vec<Pid>,
    watchdog: Option<Child>,
}

impl Group {
    /// A guarded group dies with this process, however that ends.
    pub async fn start(command: &mut Command, is_guarded: bool) -> io::Result<(Child, Self)> {
        let mut group = Self::default();
        // The watchdog comes first and the command is born in its group, so it never runs unguarded.
        if is_guarded {
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", WATCHDOG]).process_group(0).kill_on_drop(true);
            shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            group.watchdog = Some(group.spawn(&mut shell)?);
        }
        command.process_group(Pid::as_raw(group.leaders.first().copied()));
        let child = group.spawn(command)?;
        if let Some(input) = group.watchdog.as_mut().and_then(|it| it.stdin.as_mut())
            && let Some(id) = child.id()
        {
            // It fails only if the command has killed its whole group already.
            let _ = input.write_all(format!("{id}\n").as_bytes()).await;
        }
        Ok((child, group))
    }

    fn spawn(&mut self, command: &mut Command) -> io::Result<Child> {
        let child = command.spawn()?;
        self.leaders.extend(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        Ok(child)
    }

    /// For a command that ended by itself: what it left running is meant to stay.
    pub fn spare(&mut self) {
        self.leaders.clear();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        for &leader in &self.leaders {
            // It may have ended just now, or lead no group.
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}
