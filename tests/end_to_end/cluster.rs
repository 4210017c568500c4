//! Three brokers of a test's own. Each has a plain listener, and one with TLS, SCRAM and ACLs.

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command};

use crate::broker::java;
use crate::harness::{Run, Workspace, wait_until};

pub const PASSWORD: &str = "a-password-for-tests";

pub struct Cluster<'a> {
    workspace: &'a Workspace,
    /// Plain, secure and the controller's.
    ports: [[u16; 3]; 3],
    brokers: Vec<Child>,
}

impl<'a> Cluster<'a> {
    pub fn start(workspace: &'a Workspace) -> Self {
        let certify = "req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem";
        Run::of(Command::new("openssl").args(certify.split(' ')).current_dir(workspace.path("")))
            .exits(0);
        workspace.write("keystore.pem", workspace.read("key.pem") + &workspace.read("ca.pem"));
        // Below the range that outgoing connections draw from, so that a broker can have its ports back.
        let mut free = (12_000 + (std::process::id() % 700) as u16 * 10..)
            .filter(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok());
        let ports = [(); 3].map(|()| [(); 3].map(|()| free.next().unwrap()));
        let voters = Vec::from_iter(
            (0..)
                .zip(ports)
                .map(|(node, [.., controller])| format!("{node}@127.0.0.1:{controller}")),
        )
        .join(",");
        for (node, [plain, secure, controller]) in ports.into_iter().enumerate() {
            let own = format!(
                "node.id={node}\nlog.dirs=data-{node}\ncontroller.quorum.voters={voters}\n\
                 listeners=PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{secure},CONTROLLER://127.0.0.1:{controller}\n"
            );
            workspace
                .write(&format!("{node}.properties"), own + include_str!("cluster.properties"));
            let format = format!(
                "format --cluster-id=greenflag-test-cluster --config={node}.properties --add-scram=SCRAM-SHA-512=[name=lab,password={PASSWORD}]"
            );
            Run::of(
                java("kafka.tools.StorageTool")
                    .args(format.split(' '))
                    .current_dir(workspace.path("")),
            )
            .exits(0);
        }
        let mut cluster = Self { workspace, ports, brokers: Vec::new() };
        cluster.brokers = (0..3).map(|node| cluster.launch(node)).collect();
        (0..3).for_each(|node| cluster.await_broker(node));
        cluster
    }

    fn launch(&self, node: usize) -> Child {
        let log = File::create(self.workspace.path(&format!("broker-{node}.log"))).unwrap();
        java("kafka.Kafka")
            .arg(format!("{node}.properties"))
            .current_dir(self.workspace.path(""))
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap()
    }

    pub fn await_broker(&self, node: usize) {
        wait_until("a broker", || {
            self.workspace
                .read(&format!("broker-{node}.log"))
                .contains("Kafka Server started")
                .then_some(())
        });
    }

    pub fn kill_and_restart(&mut self, node: usize) {
        self.brokers[node].kill().unwrap();
        self.brokers[node].wait().unwrap();
        self.brokers[node] = self.launch(node);
    }

    pub fn address(&self, is_secure: bool) -> String {
        self.ports.map(|ports| format!("127.0.0.1:{}", ports[usize::from(is_secure)])).join(",")
    }

    pub fn has_compacted(&self, topic: &str) -> bool {
        let checkpoint = |node| {
            fs::read_to_string(
                self.workspace.path(&format!("data-{node}/cleaner-offset-checkpoint")),
            )
            .unwrap_or_default()
        };
        (0..3).all(|node| {
            checkpoint(node).lines().any(|line| line.starts_with(topic) && !line.ends_with(" 0"))
        })
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        for broker in &mut self.brokers {
            let _ = broker.kill();
            let _ = broker.wait();
        }
    }
}
