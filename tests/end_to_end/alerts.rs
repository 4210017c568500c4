//! Alerts, all the way to receivers on loopback.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::harness::{Workspace, from_windows, wait_until};

const SECRET: &str = "a secret for signing";
const BUGS: [&str; 12] = [
    "relay",
    "radar",
    "brake",
    "camera",
    "modem",
    "flash",
    "clock",
    "motor",
    "lidar",
    "heater",
    "<!channel>",
    "siren",
];

struct Request {
    status: u16,
    headers: BTreeMap<String, String>,
    body: String,
}

#[derive(Clone)]
pub struct Receiver {
    pub url: String,
    status: Arc<AtomicU16>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Receiver {
    pub fn answering(status: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let receiver = Self {
            url: format!("http://{}/", listener.local_addr().unwrap()),
            status: Arc::new(status.into()),
            requests: Arc::default(),
        };
        let shared = receiver.clone();
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten().map(BufReader::new) {
                let head =
                    (&mut socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let headers: BTreeMap<_, _> = head
                    .filter_map(|line| {
                        line.split_once(": ")
                            .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
                    })
                    .collect();
                let (mut body, status) = (String::new(), shared.status.load(Ordering::SeqCst));
                let _ = (&mut socket)
                    .take(headers.get("content-length").map_or(0, |it| it.parse().unwrap()))
                    .read_to_string(&mut body);
                shared.requests.lock().unwrap().push(Request { status, headers, body });
                let _ = write!(
                    socket.get_mut(),
                    "HTTP/1.1 {status} X\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
                );
            }
        });
        receiver
    }

    pub fn set_status(&self, status: u16) {
        self.status.store(status, Ordering::SeqCst);
    }

    pub fn bodies(&self, status: u16) -> Vec<Value> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|it| it.status == status)
            .filter_map(|it| serde_json::from_str(&it.body).ok())
            .collect()
    }
}

fn night(workspace: &Workspace, build: u32, bugs: &[&str], failures: usize, flags: &str) {
    let case = |number: usize| {
        let bug = bugs[number % bugs.len()].replace('<', "&lt;");
        format!(
            "<testcase name='{bug}/{number}'><failure>[{number}.5] boot ok\nFATAL: the {bug} driver gave up after {number} ms</failure></testcase>"
        )
    };
    workspace.write(
        "report.xml",
        format!("<testsuite>{}</testsuite>", (0..failures).map(case).collect::<String>()),
    );
    workspace
        .run(&format!("gate report.xml --project p --build {build} --commit c{build} {flags}"))
        .exits(1);
}

#[test]
fn after_a_backfill_5000_failures_alert_only_their_3_new_bugs_through_a_kill_and_an_outage() {
    let (workspace, hook, slack, manager) = (
        Workspace::new(),
        Receiver::answering(500),
        Receiver::answering(200),
        Receiver::answering(200),
    );
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let receiver = |name: &str, kind: &str, url: &str, more: &str| {
        format!("[[receiver]]\nname = '{name}'\nkind = '{kind}'\nurl = '{url}'\n{more}\n")
    };
    let file = [
        "dashboard = 'https://lab'\n[[owner]]\nname = 'chat'\ntests = ['*channel*']\n".into(),
        receiver("dead", "slack", &format!("http://{}/", silent.local_addr().unwrap()), ""),
        receiver("hook", "webhook", &hook.url, &format!("secret = '{SECRET}'")),
        receiver("slack", "slack", &slack.url, "owners = ['chat']"),
        receiver(
            "manager",
            "alertmanager",
            &manager.url,
            "projects = ['p']\nalerts = ['cluster_new']",
        ),
        receiver("elsewhere", "alertmanager", &manager.url, "projects = ['q']"),
    ];
    workspace.write("notify.toml", from_windows(&file.concat()));
    let server = workspace.daemon("up --notify notify.toml");
    server.await_ready();
    wait_until("the routes", || workspace.tail("commands").pop());
    night(&workspace, 1, &BUGS[..9], 900, "--backfill --at 2026-12-01T00:00:00Z");
    night(&workspace, 2, &BUGS, 5000, "");

    wait_until("the others' alerts, and a retry", || {
        let firing_count = manager.bodies(200).pop()?.as_array()?.len();
        (firing_count == 3 && hook.bodies(500).len() >= 2).then_some(())
    });
    drop(server);
    let _server = workspace.daemon("up --notify notify.toml");
    hook.set_status(200);
    // A request that the killed server left on its way may repeat an alert.
    let sent = wait_until("an alert for each new bug", || {
        let sent = hook.bodies(200);
        let tells_of = |bug: &&str| {
            sent.iter().any(|body| body["alerts"][0]["message"].as_str().unwrap().contains(bug))
        };
        BUGS[9..].iter().all(tells_of).then_some(sent)
    });
    assert!(sent.len() <= 4, "{sent:?}");
    assert_eq!(
        workspace.tail("alerts").iter().map(|alert| &alert["kind"]).collect::<Vec<_>>(),
        [&json!("cluster_new"); 3]
    );
    assert!(
        sent[0]["alerts"][0]["url"]
            .as_str()
            .unwrap()
            .starts_with("https://lab/cluster?project=p&id=")
    );
    assert_eq!(manager.bodies(200)[0][0]["labels"]["alertname"], "greenflag_cluster_new");

    let chat = wait_until("the chat's alert", || slack.bodies(200).pop()).to_string();
    assert!(chat.contains("&lt;!channel&gt;") && !chat.contains("<!channel>"), "{chat}");
    assert!(slack.bodies(200).iter().all(|body| body.to_string().contains("channel")));
    let Request { headers, body, .. } = hook.requests.lock().unwrap().pop().unwrap();
    let signer = Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes())
        .unwrap()
        .chain_update(format!("{}.{body}", headers["greenflag-timestamp"]));
    signer
        .verify_slice(&hex::decode(&headers["greenflag-signature"]["sha256=".len()..]).unwrap())
        .unwrap();
    assert!(!workspace.run("tail commands").stdout.contains(&hook.url));
}
