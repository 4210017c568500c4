//! Runs the binary as a user would, in a folder of its own.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

use greenflag_events::Topic;
use greenflag_runtime::Client;
use greenflag_sim::{Fleet, Scale, World};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Workspace(TempDir);

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Bounds a wait that would otherwise hang the suite. It measures nothing.
pub fn wait_until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// A JUnit report with these failing tests and `passes` others.
pub fn junit(passes: usize, failing: &[&str]) -> String {
    let passing = (0..passes).map(|number| format!("<testcase name='t{number}'/>\n"));
    let failing = failing.iter().map(|name| {
        format!("<testcase name='{name}'><failure message='relay stuck'/></testcase>\n")
    });
    format!("<testsuite name='s'>\n{}</testsuite>\n", passing.chain(failing).collect::<String>())
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each build's last verdict, with its clusters numbered in order of appearance and no revision.
pub fn final_verdicts(verdicts: &[Value]) -> BTreeMap<String, Value> {
    let mut latest = BTreeMap::new();
    for mut verdict in verdicts.iter().cloned() {
        let mut numbers = BTreeMap::new();
        for cluster in verdict["reasons"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .filter_map(|reason| reason.get_mut("cluster"))
        {
            let next = numbers.len();
            *cluster = json!(numbers.entry(cluster.to_string()).or_insert(next));
        }
        (verdict["event_id"], verdict["revision"]) = (Value::Null, Value::Null);
        latest.insert(verdict["build"].as_str().unwrap().to_owned(), verdict);
    }
    latest
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in {self:#?}"
        );
        self
    }

    pub fn of(command: &mut Command) -> Self {
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Workspace {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with_example_report(name: &str) -> Self {
        let workspace = Self::new();
        workspace.write(name, fs::read(repository("examples/reports").join(name)).unwrap());
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `arguments` are split at spaces. No variable of the surrounding CI reaches the command.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_greenflag"));
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.0)
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap());
        command
            .env("TMPDIR", self.0.path())
            .env("GIT_CEILING_DIRECTORIES", self.0.path().parent().unwrap());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// Runs `wrapper`, such as `faketime -f +1d`, with the command as its last arguments.
    pub fn wrap_command(&self, wrapper: &[&str], arguments: &str) -> Command {
        let inner = self.command(arguments);
        let variables = inner.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let mut command = Command::new(wrapper[0]);
        command.args(&wrapper[1..]).arg(inner.get_program()).args(inner.get_args());
        command.current_dir(&self.0).env_clear().envs(variables);
        command
    }

    /// A command on build "b" of project "p".
    pub fn upload(&self, arguments: &str) -> Run {
        self.run(&format!("{arguments} --project p --build b --commit c"))
    }

    pub fn tail(&self, arguments: &str) -> Vec<Value> {
        json_lines(&self.run(&format!("tail {arguments}")).exits(0).stdout)
    }

    pub fn daemon(&self, arguments: &str) -> Daemon {
        self.background(&format!("{arguments} --listen 127.0.0.1:0"))
    }

    pub fn background(&self, arguments: &str) -> Daemon {
        self.spawn(&mut self.command(&format!("{arguments} --json")))
    }

    pub fn spawn(&self, command: &mut Command) -> Daemon {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let log = self.path(&format!("daemon-{}.log", STARTED.fetch_add(1, Ordering::Relaxed)));
        Daemon {
            child: command
                .current_dir(&self.0)
                .stdout(Stdio::null())
                .stderr(File::create(&log).unwrap())
                .spawn()
                .unwrap(),
            log,
        }
    }
}

/// Two small nights on the simulated fleet, and all that the fleet sent.
pub fn play_night(client: &mut dyn Client) -> (World, Vec<(Topic, Vec<u8>)>) {
    let world = World::new(1, Scale { cases_per_area: 8, commits: 12 });
    let mut fleet = Fleet::new(&world, client, true).unwrap();
    world.builds.chunks(1).for_each(|build| drop(fleet.work_on(build, &|| {}).unwrap()));
    let events = fleet.recording;
    (world, events)
}

/// As Notepad's "Unicode" saves it.
pub fn from_windows(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

/// Killed with SIGKILL when dropped.
pub struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Daemon {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn address(&self) -> String {
        wait_until("the daemon's address", || {
            let first: Value = serde_json::from_str(self.log().lines().next()?).ok()?;
            Some(first["fields"]["address"].as_str()?.to_owned())
        })
    }

    /// `request` is a method and a path. Returns the status code and the body.
    pub fn ask(&self, request: &str, headers: &[&str], body: &str) -> (u16, String) {
        let (mut socket, mut response) =
            (TcpStream::connect(self.address()).unwrap(), String::new());
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        // A refusal may close the connection before all is sent or read.
        let _ = socket.write_all(
            format!("{request} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
                .as_bytes(),
        );
        let _ = socket.read_to_string(&mut response);
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        self.ask(&format!("GET {path}"), &[], "")
    }

    pub fn await_ready(&self) {
        wait_until("readiness", || (self.get("/readyz").0 == 200).then_some(()));
    }

    /// The sum over the metric's series.
    pub fn metric(&self, name: &str) -> f64 {
        let (_, text) = self.get("/metrics");
        text.lines()
            .filter(|line| line.starts_with(name))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    pub fn get_peak_memory_kb(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let (_, rest) = status.split_once("VmHWM:").unwrap();
        rest.split_whitespace().next().unwrap().parse().unwrap()
    }

    pub fn signal(&self, name: &str) {
        Run::of(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]))
            .exits(0);
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn exit_code(&mut self) -> i32 {
        let status = wait_until("the daemon's exit", || self.child.try_wait().unwrap());
        status.code().unwrap_or_else(|| panic!("the daemon died of {status}"))
    }

    pub fn terminate(mut self) {
        self.signal("TERM");
        assert_eq!(self.exit_code(), 0);
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}
