//! Failures of searches and reruns, which are told their cluster and join none. One that fits no cluster is
//! looked at again for a day, since the failures that start its cluster may arrive after it.

use greenflag_events::LeaseId;
use greenflag_machine::{Context, Key, Message, Result};
use greenflag_triage::Sketch;
use serde::{Deserialize, Serialize};

use crate::project::{Project, key};
use crate::record::Member;

#[derive(Serialize, Deserialize)]
pub struct Stray {
    pub lease: LeaseId,
    pub sketch: Sketch,
    pub member: Member,
}

impl Stray {
    /// Returns whether it has found its cluster.
    fn recognise(&mut self, project: &mut Project, cx: &mut Context) -> Result<bool> {
        let (shapes, clusters) = project.shapes(&cx.store)?;
        let Some(nearest) = shapes.recognise(&self.sketch, &mut self.member) else {
            return Ok(false);
        };
        let cluster = clusters.home(nearest, &self.member, &cx.store)?;
        cx.outbox.send(
            &project.name,
            &Message::Attribution { build: &self.member.build, lease: self.lease, cluster },
        );
        cx.store.delete(key("stray", &project.name, self.member.result));
        Ok(true)
    }

    pub fn attribute(mut self, project: &mut Project, cx: &mut Context) -> Result<()> {
        if !self.recognise(project, cx)? {
            cx.outbox.send(
                &project.name,
                &Message::Attribution {
                    build: &self.member.build,
                    lease: self.lease,
                    cluster: Default::default(),
                },
            );
            let key = key("stray", &project.name, self.member.result);
            cx.store.put(key.clone(), &self);
            cx.store.expire(key, cx.now, 1);
        }
        Ok(())
    }
}

pub fn review(project: &mut Project, cx: &mut Context) -> Result<()> {
    cx.store
        .all::<Stray>(&Key::new("stray").name(&project.name))?
        .into_iter()
        .try_for_each(|mut stray| stray.recognise(project, cx).map(drop))
}
