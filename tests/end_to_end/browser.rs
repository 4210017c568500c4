//! Headless Chromium, driven over WebDriver.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Workspace, wait_until};

pub struct Browser {
    driver: Child,
    session: String,
}

impl Browser {
    pub fn open(workspace: &Workspace) -> Self {
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("chromedriver is missing");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| {
                Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned())
            })
            .unwrap();
        let quiet = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync";
        let mut flags: Vec<String> = quiet.split(' ').map(str::to_owned).collect();
        // Chromium has no sandbox for root.
        flags.extend(
            (workspace.path("").metadata().unwrap().uid() == 0).then(|| "no-sandbox".into()),
        );
        let mut browser = Self { driver, session: format!("http://127.0.0.1:{port}/session") };
        let started = browser.post(
            "",
            json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}}),
        );
        browser.session +=
            &format!("/{}", started["sessionId"].as_str().unwrap_or_else(|| panic!("{started}")));
        browser
    }

    fn agent(&self) -> ureq::Agent {
        greenflag_http::agent_for(&self.session, Duration::from_secs(120)).unwrap()
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let answer = self
            .agent()
            .post(format!("{}{path}", self.session))
            .send(body.to_string())
            .unwrap()
            .body_mut()
            .read_to_vec()
            .unwrap();
        serde_json::from_slice::<Value>(&answer).unwrap()["value"].take()
    }

    pub fn go(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Pages change by themselves, so the element is looked for until it takes the action.
    fn act(&self, xpath: &str, action: &str, body: Value) {
        wait_until(xpath, || {
            let found = self.post("/element", json!({"using": "xpath", "value": xpath}));
            let id = found["element-6066-11e4-a52e-4f735466cecf"].as_str()?;
            self.post(&format!("/element/{id}/{action}"), body.clone()).is_null().then_some(())
        });
    }

    /// The first link, button or summary with these words.
    pub fn click(&self, words: &str) {
        self.act(&format!("(//a|//button|//summary)[contains(., '{words}')]"), "click", json!({}));
    }

    pub fn fill(&self, field: &str, text: &str) {
        self.act(
            &format!("(//input|//textarea)[@name='{field}' and not(@type='hidden')]"),
            "value",
            json!({"text": text}),
        );
    }

    pub fn await_text(&self, selector: &str, text: &str) {
        let shown = || {
            self.evaluate(&format!(
                "[...document.querySelectorAll('{selector}')].map(it => it.textContent).join()"
            ))
        };
        wait_until(&format!("{text:?} in {selector}"), || {
            shown().as_str()?.contains(text).then_some(())
        });
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.evaluate("document.body.innerText"));
        }
        let _ = self.agent().delete(&self.session).call();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
