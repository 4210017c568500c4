//! The gate's operator commands.

use greenflag_events::text::test_on_variant;
use greenflag_events::{Command, CommandOutcome, QuarantineOrder, Source, to_json};
use greenflag_machine::commands::Effect;
use greenflag_machine::{Audience, Context, Message, Result};

use crate::dossier::Dossier;
use crate::project::Project;
use crate::{Gate, describe_expiry};

impl Gate {
    pub(crate) fn apply_command(
        &mut self,
        command: Command,
        source: Source,
        cx: &mut Context,
    ) -> Result<Effect> {
        match command {
            Command::SetPolicy { project: name, version, policy, waivers } => {
                let project = self.project(&name, &cx.store)?;
                let unconfirmed_time = project.record_policy_time(cx);
                let effect =
                    project.rules.set_policy(version, policy, waivers, cx.now, unconfirmed_time);
                if effect.outcome == CommandOutcome::Applied {
                    project.save_rules(&mut cx.store);
                    forward_policy(&name, project, source, cx);
                }
                Ok(effect)
            }
            Command::Quarantine { project, order } => {
                add_order(self.project(&project, &cx.store)?, order, cx)
            }
            Command::AcceptBaseline { project, build } => {
                Ok(match self.touch(&project, &build, cx)? {
                    Some((_, dossier)) => accept_build(dossier),
                    None => Effect::refused(describe_expiry(&project, &build)),
                })
            }
            _ => Ok(Effect::misrouted()),
        }
    }
}

/// The scheduler needs the mainline's branches, under the version that the gate assigned.
fn forward_policy(name: &str, project: &Project, source: Source, cx: &mut Context) {
    let command = Command::SetPolicy {
        project: name.to_owned(),
        version: project.rules.version,
        policy: project.rules.policy.clone(),
        waivers: Vec::new(),
    };
    let record = String::from_utf8_lossy(&to_json(&command)).into_owned();
    cx.outbox.send(name, &Message::Command { record, source, audience: Audience::Scheduler });
}

fn add_order(project: &mut Project, order: QuarantineOrder, cx: &mut Context) -> Result<Effect> {
    let case = (order.test.clone(), order.variant.clone());
    let is_immediate_removal = order.covers.is_none() && order.at.is_none();
    if is_immediate_removal && !project.is_quarantined(&case, &cx.store)? {
        let test = test_on_variant(&order.test, &order.variant);
        return Ok(Effect::unchanged(format!("{test} is not in quarantine")));
    }
    let effect = project.rules.add_order(order, cx.now);
    if effect.outcome == CommandOutcome::Applied {
        project.save_rules(&mut cx.store);
    }
    Ok(effect)
}

/// A hold is lifted by itself. The build's lost tests may only show once it is.
fn accept_build(dossier: &mut Dossier) -> Effect {
    let status = &mut dossier.status;
    if status.hold.take().is_none() && std::mem::replace(&mut status.is_accepted, true) {
        return Effect::unchanged(format!("build {} is already accepted", dossier.build));
    }
    Effect::APPLIED
}
