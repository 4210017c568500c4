//! One project's part of the clusterer.

use greenflag_events::Digest;
use greenflag_machine::{Context, Key, Result, Store};
use greenflag_triage::Masks;

use crate::clusters::Clusters;
use crate::join::Join;
use crate::lifecycle::Lifecycle;
use crate::shapes::Shapes;

pub struct Project {
    pub name: String,
    pub masks: Masks,
    pub join: Join,
    pub clusters: Clusters,
    pub lifecycle: Lifecycle,
    /// Read only once there is a failure to place, which most uploads lack.
    shapes: Option<Shapes>,
}

/// The key of `id` in one of a project's tables.
pub fn key(table: &str, project: &str, id: Digest) -> Key {
    Key::new(table).name(project).number(id.0)
}

/// Holds a version and the patterns.
pub fn masks_key(project: &str) -> Key {
    Key::new("masks").name(project)
}

impl Project {
    pub fn load(name: &str, store: &Store) -> Result<Self> {
        let (_, patterns): (u64, Vec<String>) = store.get(&masks_key(name))?.unwrap_or_default();
        Ok(Self {
            name: name.to_owned(),
            masks: Masks::new(&patterns).unwrap_or_default(),
            join: Join::load(name, store)?,
            clusters: Clusters::new(name),
            lifecycle: Lifecycle::load(name, store)?,
            shapes: None,
        })
    }

    pub fn shapes(&mut self, store: &Store) -> Result<(&mut Shapes, &mut Clusters)> {
        let shapes = match &mut self.shapes {
            Some(shapes) => shapes,
            unloaded => unloaded.insert(Shapes::load(&self.name, store)?),
        };
        Ok((shapes, &mut self.clusters))
    }

    pub fn flush(&mut self, cx: &mut Context) -> Result<()> {
        self.lifecycle.apply_declarations(&mut self.clusters, &mut cx.store)?;
        if self.lifecycle.has_new_milestone && Shapes::has_news(&self.name, &cx.store)? {
            self.shapes(&cx.store)?;
        }
        if let Some(shapes) = &mut self.shapes {
            shapes.flush(self.lifecycle.has_new_milestone, &mut self.clusters, cx)?;
        }
        if self
            .clusters
            .touched
            .values()
            .any(|record| record.is_unpublished() && !record.is_forming)
        {
            crate::strays::review(self, cx)?;
        }
        self.lifecycle.review(&mut self.clusters, cx)?;
        self.clusters.flush(cx)?;
        crate::retention::sweep(self, cx)
    }
}
