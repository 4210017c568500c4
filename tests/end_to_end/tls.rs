//! HTTPS between the server and its clients, with certificates from `openssl`.

use std::net::TcpStream;
use std::process::Command;

use crate::api::with_tokens;
use crate::harness::{Daemon, Run, Workspace, junit, wait_until};

/// Writes ca.crt to `directory`, and tls.crt and tls.key, which that CA has issued for 127.0.0.1.
pub fn create_certificates(workspace: &Workspace, directory: &str) {
    std::fs::create_dir_all(workspace.path(directory)).unwrap();
    for arguments in [
        "-subj /CN=lab-ca -keyout ca.key -out ca.crt",
        "-subj /CN=lab -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let mut openssl = Command::new("openssl");
        openssl.args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split(' '));
        openssl.args(arguments.split_whitespace()).current_dir(workspace.path(directory));
        Run::of(&mut openssl).exits(0);
    }
}

/// On loopback, also for a server that listens on every address.
pub fn get_url(scheme: &str, server: &Daemon) -> String {
    format!("{scheme}://{}", server.address().replace("0.0.0.0", "127.0.0.1"))
}

/// Trusts tls/ca.crt, and prints the response with its head.
pub fn run_curl(workspace: &Workspace, arguments: &str) -> Run {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--include", "--fail", "--noproxy", "*", "--cacert", "tls/ca.crt"]);
    Run::of(curl.args(arguments.split(' ')).current_dir(workspace.path("")))
}

fn start_server(workspace: &Workspace) -> Daemon {
    create_certificates(workspace, "tls");
    with_tokens(workspace, "up --tls-cert tls/tls.crt --tls-key tls/tls.key")
}

#[test]
fn commands_agents_and_browsers_work_over_tls() {
    let workspace = Workspace::new();
    let server = start_server(&workspace);
    let url = get_url("https", &server);
    let _silent_connection = TcpStream::connect(server.address()).unwrap();
    let flags = format!("--server {url} --token {}", "ci".repeat(20));
    workspace.write("report.xml", junit(100, &[]));
    workspace.upload(&format!("gate report.xml {flags} --ca-file tls/ca.crt")).exits(0);

    workspace.write("agent.toml", "[bench]\nname = 'hil'\n[[run]]\ncommand = 'true'");
    let mut agent = workspace.command(&format!("agent --config agent.toml --server {url}"));
    agent.env("GREENFLAG_TOKEN", "bench".repeat(20)).env("GREENFLAG_CA_FILE", "tls/ca.crt");
    let _agent = workspace.spawn(&mut agent);
    wait_until("the bench", || {
        workspace.tail(&format!("fleet {flags} --ca-file tls/ca.crt")).pop()
    });

    let sign_in = format!("--data token={} {url}/sign-in", "reader".repeat(20));
    run_curl(&workspace, &sign_in).exits(0).says("; Secure");
}

#[test]
fn a_client_refuses_a_server_that_it_cannot_verify() {
    let workspace = Workspace::new();
    let server = start_server(&workspace);
    create_certificates(&workspace, "other");
    let tail =
        |url: &str, flags: &str| workspace.run(&format!("tail fleet --server {url} {flags}"));
    let url = get_url("https", &server);
    tail(&url, "").exits(4).says("certificate verify failed");
    tail(&url, "--ca-file other/ca.crt").exits(4).says("certificate verify failed");
    let other_host = url.replace("127.0.0.1", "localhost");
    tail(&other_host, "--ca-file tls/ca.crt").exits(4).says("certificate verify failed");
    tail(&url, "--ca-file tls/tls.key").exits(3).says("holds no PEM certificate");
    tail(&get_url("http", &server), "").exits(4).says("use https://");
}

#[test]
fn a_renewed_certificate_needs_no_restart() {
    let workspace = Workspace::new();
    let server = start_server(&workspace);
    let health_url = format!("{}/healthz", get_url("https", &server));
    run_curl(&workspace, &health_url).exits(0);
    create_certificates(&workspace, "renewed");
    workspace.write("tls/tls.crt", workspace.read("renewed/tls.crt"));
    run_curl(&workspace, &health_url).exits(0);
    for file in ["tls.key", "ca.crt"] {
        workspace.write(&format!("tls/{file}"), workspace.read(&format!("renewed/{file}")));
    }
    run_curl(&workspace, &health_url).exits(0);
}

#[test]
fn tokens_over_plain_http_beyond_loopback_need_a_flag() {
    let workspace = Workspace::new();
    workspace.write(
        "tokens.toml",
        "[[token]]\nname = 'ci'\nsecret = '0123456789abcdef'\nroles = ['submit']",
    );
    let command = "up --tokens tokens.toml --listen 0.0.0.0:0";
    let mut server = workspace.background(command);
    let first_line =
        wait_until("a message", || server.log().split_once('\n').map(|it| it.0.to_owned()));
    assert!(first_line.contains("--allow-plain-http"), "{first_line}");
    assert_eq!(server.exit_code(), 3);
    workspace.background(&format!("{command} --allow-plain-http")).await_ready();

    create_certificates(&workspace, "tls");
    let wrong_key = format!("{command} --tls-cert tls/tls.crt --tls-key tls/ca.key");
    workspace.run(&wrong_key).exits(3).says("not the key of --tls-cert");
}
