//! Uploads that stall hold up no agent, and hold the server's memory only briefly.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use crate::api::{bearer, with_tokens};
use crate::harness::{Daemon, Run, Workspace, junit, wait_until};

const MIB: usize = 1 << 20;

/// Sends all but the last byte of a body of `body_bytes`.
fn start_stalled_upload(server: &Daemon, headers: &str, body_bytes: usize) -> TcpStream {
    let mut socket = TcpStream::connect(server.address()).unwrap();
    let head = format!(
        "POST /v1/topics/results HTTP/1.0\r\n{headers}Content-Length: {body_bytes}\r\n\r\n"
    );
    socket.write_all(head.as_bytes()).unwrap();
    // A server that has refused it may have closed the connection.
    let _ = socket.write_all(&vec![b' '; body_bytes - 1]);
    socket
}

#[test]
fn stalled_uploads_hold_up_no_other_request() {
    let workspace = Workspace::new();
    let server = workspace.daemon("up");
    let _uploads: Vec<_> = (0..100).map(|_| start_stalled_upload(&server, "", 1000)).collect();
    let result = r#"{"id": "1", "project": "p", "build": "b", "test": "t", "outcome": "pass"}"#;
    assert_eq!(server.ask("POST /v1/topics/benches", &[], r#"{"name": "hil"}"#).0, 200);
    assert_eq!(server.ask("POST /v1/topics/results", &[], result).0, 200);
    assert_eq!(server.get("/v1/assignment?bench=hil").0, 204);
    assert_eq!(server.ask("POST /v1/settle", &[], "").0, 204);
}

/// Stalls uploads until the server refuses another for lack of memory.
fn exhaust_memory(server: &Daemon) -> Vec<TcpStream> {
    let headers = format!("{}\r\n", bearer("ci"));
    let mut uploads: Vec<_> =
        (0..32).map(|_| start_stalled_upload(server, &headers, 8 * MIB)).collect();
    wait_until("429", || {
        uploads.push(start_stalled_upload(server, &headers, MIB));
        let (status, _) = server.ask("POST /v1/topics/results", &[&bearer("ci")], &" ".repeat(MIB));
        (status == 429).then_some(())
    });
    uploads
}

#[test]
fn uploads_that_fill_the_memory_leave_agents_theirs() {
    let workspace = Workspace::new();
    let server = with_tokens(&workspace, "up");
    let _uploads = exhaust_memory(&server);
    let blank_lines = " ".repeat(MIB);
    for topic in ["benches", "logs", "results"] {
        let request = format!("POST /v1/topics/{topic}");
        assert_eq!(server.ask(&request, &[&bearer("bench")], &blank_lines).0, 200, "{topic}");
    }
}

#[test]
fn gate_retries_a_large_report_until_stalled_uploads_time_out() {
    let workspace = Workspace::new();
    let server = with_tokens(&workspace, "up");
    let long_name = format!("name='{}", "t".repeat(1500));
    workspace.write("report.xml", junit(4000, &[]).replace("name='t", &long_name));
    let mut uploads = exhaust_memory(&server);
    let flags = format!("--server http://{} --token {}", server.address(), "ci".repeat(20));
    workspace.upload(&format!("gate report.xml {flags}")).exits(0);
    let mut response = String::new();
    uploads[0].read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.0 408"), "{response}");
}

#[test]
fn a_client_that_is_still_sending_gets_its_refusal() {
    let workspace = Workspace::new();
    let server = with_tokens(&workspace, "up");
    // Like many clients, it reads no response until it has sent all of the body.
    let script = "import http.client, sys; client = http.client.HTTPConnection(sys.argv[1]); \
        client.request('POST', '/v1/topics/results', bytes(15 << 20)); print(client.getresponse().status)";
    Run::of(Command::new("python3").args(["-c", script, &server.address()])).exits(0).says("401");
}
