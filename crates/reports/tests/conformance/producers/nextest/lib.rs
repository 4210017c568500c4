//! nextest runs tests in name order, which the prefixes fix.
#![cfg(test)]

use std::{env, fs, process, thread, time::Duration};

#[test]
fn a_before() {}

#[test]
fn b_middle() {
    match env::var("STOP_MODE").unwrap().as_str() {
        "fail" => panic!("wrong voltage"),
        "flaky" => assert!(fs::create_dir("first").is_err() && fs::create_dir("second").is_err()),
        "abort" => process::abort(),
        "hang" => thread::sleep(Duration::from_secs(60)),
        "signal" => {
            fs::write(env::var("MARKER_FILE").unwrap(), "").unwrap();
            thread::sleep(Duration::from_secs(60));
        }
        _ => {}
    }
}

#[test]
fn c_after() {}
