//! A record that crashes a service repeatedly is set aside, and holds its build alone.

use greenflag_events::{DeadLetter, Decision, ReasonKind, Source, Topic};
use greenflag_machine::{Context, Envelope, Message, Result, Service, ServiceName, Stream};
use greenflag_runtime::{Client, Error, Faults, Simulator};
use serde_json::json;

use crate::rig::{Rig, build, passes, result};

/// Intake panics on this text, and the gate on a result of this test.
const INTAKE_POISON: &str = "crash-intake";
const GATE_POISON: &str = "crash-gate";

struct PanickingService(Box<dyn Service>);

impl Service for PanickingService {
    fn read(&mut self, topic: Topic, source: Source, record: &[u8], cx: &mut Context) {
        assert!(!String::from_utf8_lossy(record).contains(INTAKE_POISON));
        self.0.read(topic, source, record, cx);
    }

    fn receive(&mut self, envelope: Envelope, cx: &mut Context) -> Result<()> {
        let is_poison =
            |message: &Message| matches!(message, Message::Run(run) if run.test == GATE_POISON);
        assert!(!envelope.messages.iter().any(is_poison));
        self.0.receive(envelope, cx)
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        self.0.flush(cx)
    }
}

fn make_service(name: ServiceName) -> Box<dyn Service> {
    Box::new(PanickingService(greenflag::services(name)))
}

#[test]
fn only_the_crashing_record_is_set_aside_and_only_its_build_is_held() {
    for poison in [INTAKE_POISON, GATE_POISON] {
        let mut rig = Rig::after([]);
        rig.simulator =
            Simulator::new(make_service, 0, Faults { crash_rate: 0.1, ..Faults::default() });
        let mut events = passes(150, &json!({}));
        events.extend(passes(150, &json!({"build": "other"})));
        events.insert(200, result("poison", poison, "fail", json!({})));
        events.extend(
            ["b", "other"]
                .map(|name| build(json!({"build": name, "commit": name, "results": 150}))),
        );
        for (topic, event) in events {
            rig.simulator.append(Stream::Public(topic), event.to_string().as_bytes());
        }
        let mut panic_count = 0;
        while let Err(error) = rig.simulator.settle() {
            panic_count += 1;
            assert!(matches!(error, Error::Panicked(_)) && panic_count <= 8, "{error}");
        }

        let letters: Vec<DeadLetter> = rig.events(Topic::DeadLetters);
        let positions: Vec<_> = letters.iter().map(|it| (it.topic.as_str(), it.offset)).collect();
        assert_eq!(positions, [("results", 200)]);
        assert_eq!(rig.outcome(), (Decision::Pending, vec![ReasonKind::Held]));
        assert_eq!((rig.verdict("b").runs, rig.verdict("other").verdict), (150, Decision::Ship));
        rig.send([(
            Topic::Commands,
            json!({"command": "accept_baseline", "project": "p", "build": "b"}),
        )]);
        assert_eq!(rig.verdict("b").verdict, Decision::Ship);
    }
}

#[test]
fn failed_commits_set_nothing_aside() {
    let mut rig = Rig::new(0, Faults { crash_rate: 0.95, ..Faults::default() });
    for event in passes(80, &json!({})) {
        rig.send([event]);
    }
    assert_eq!(rig.events::<DeadLetter>(Topic::DeadLetters), []);
    assert_eq!(rig.verdict("b").runs, 80);
}
