//! Runs a command in a process group of its own, to its end or its timeout, and keeps what matters of
//! its output.

mod group;

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fmt, future, io};

use greenflag_triage::Excerpt;
use tokio::io::{AsyncRead, AsyncReadExt};
pub use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use crate::group::Group;

/// A background process that the command left behind may hold its pipes open for good.
const WAIT_FOR_OUTPUT: Duration = Duration::from_millis(200);
const READ_BYTES: usize = 16 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut(Duration),
    /// It could not be started or waited for.
    Error(String),
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ending::Exited(code) => write!(f, "exit code {code}"),
            Ending::Signalled(signal) => write!(f, "killed by signal {signal}"),
            Ending::TimedOut(limit) => write!(f, "timed out after {} s", limit.as_secs_f64()),
            Ending::Error(cause) => f.write_str(cause),
        }
    }
}

pub struct Finished {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
    pub duration: Duration,
}

async fn collect(pipe: Option<impl AsyncRead + Unpin>, into: &mut Excerpt) {
    let Some(mut pipe) = pipe else { return };
    let (mut decoder, mut bytes) =
        (encoding_rs::UTF_8.new_decoder(), Vec::with_capacity(READ_BYTES));
    while let Ok(read @ 1..) = pipe.read_buf(&mut bytes).await {
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(read).unwrap_or(read));
        let _ = decoder.decode_to_string(&bytes, &mut text, false);
        into.push(&text);
        bytes.clear();
    }
}

/// Dropping the future kills the command and all that it started.
pub async fn run(command: Command, timeout: Option<Duration>) -> Finished {
    supervise(command, timeout, false).await
}

/// As [`run`], and the command dies with this process however that ends. It costs a second process.
pub async fn run_guarded(command: Command, timeout: Option<Duration>) -> Finished {
    supervise(command, timeout, true).await
}

async fn supervise(mut command: Command, timeout: Option<Duration>, is_guarded: bool) -> Finished {
    let (mut stdout, mut stderr) = (Excerpt::default(), Excerpt::default());
    let started = Instant::now();
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (ending, duration) = match Group::start(&mut command, is_guarded).await {
        Err(error) => {
            let program = command.as_std().get_program().display();
            (Ending::Error(format!("cannot start {program}: {error}")), started.elapsed())
        }
        Ok((mut child, mut group)) => {
            let (out, err) = (child.stdout.take(), child.stderr.take());
            let mut reading = Box::pin(async {
                tokio::join!(collect(out, &mut stdout), collect(err, &mut stderr))
            });
            let mut limit = Box::pin(async {
                match timeout {
                    Some(limit) => (tokio::time::sleep(limit).await, limit).1,
                    None => future::pending().await,
                }
            });
            let mut is_read = false;
            let ending = loop {
                tokio::select! {
                    biased;
                    status = child.wait() => {
                        group.spare();
                        break match status {
                            Ok(status) => status.code().map_or_else(|| Ending::Signalled(status.signal().unwrap_or(0)), Ending::Exited),
                            Err(error) => Ending::Error(format!("cannot wait for the command: {error}")),
                        };
                    }
                    limit = &mut limit => break Ending::TimedOut(limit),
                    _ = &mut reading, if !is_read => is_read = true,
                }
            };
            let duration = started.elapsed();
            drop(group);
            if !is_read {
                let _ = tokio::time::timeout(WAIT_FOR_OUTPUT, reading).await;
            }
            (ending, duration)
        }
    };
    Finished { ending, stdout: stdout.finish(), stderr: stderr.finish(), duration }
}

/// Ends on SIGINT, SIGTERM or SIGHUP, which no longer end the process from this call on. A command in its
/// own group does not get the terminal's Ctrl-C, so its caller must live to cancel it.
pub fn interruption() -> io::Result<impl Future<Output = ()>> {
    let [interrupt, terminate, hang_up] =
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
    let (mut interrupt, mut terminate, mut hang_up) = (interrupt?, terminate?, hang_up?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, _ = hang_up.recv() => {} }
    })
}
