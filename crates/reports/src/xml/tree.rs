//! Streams an XML report as small trees: each element is handed to its reader as it closes, with
//! the descendants that hold its details, and is then dropped.

use std::borrow::Cow;

use greenflag_triage::Excerpt;
use quick_xml::events::BytesStart;

use super::{Dialect, Element};
use crate::collector::Collector;
use crate::{Attempt, Cause};

/// Bounds the memory of one element, whatever it contains.
const MAX_CHILDREN: usize = 1000;

pub trait TreeReader {
    /// The elements, in lower case, that keep their text and stay in their parent's tree.
    const DETAILS: &[&str];

    /// `ancestors` are the elements that are still open, outermost first.
    fn read_element(
        &mut self,
        node: &Node,
        ancestors: &mut [Node],
        collector: &mut Collector,
    ) -> Result<(), Cause>;
}

pub struct Node {
    /// In lower case.
    pub name: String,
    start: BytesStart<'static>,
    is_detail: bool,
    text: Excerpt,
    children: Vec<Node>,
    /// Both are set by [`mark_ancestors`].
    pub has_case: bool,
    pub has_failed_case: bool,
}

impl Node {
    pub fn get_attributes<const N: usize>(
        &self,
        names: [&str; N],
    ) -> Result<[Cow<'_, str>; N], Cause> {
        super::read_attributes(&self.start, names)
    }

    pub fn get_attribute(&self, name: &str) -> Result<Cow<'_, str>, Cause> {
        self.get_attributes([name]).map(|[value]| value)
    }

    pub fn get_children<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Node> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The first descendant along `path`.
    pub fn find_node(&self, path: &[&str]) -> Option<&Node> {
        path.iter().try_fold(self, |node, name| node.children.iter().find(|it| it.name == *name))
    }

    /// The trimmed text of the descendant at `path`, or "" if there is none.
    pub fn get_text(&self, path: &[&str]) -> String {
        let text = self.find_node(path).map(|node| node.text.clone().finish()).unwrap_or_default();
        text.trim().to_owned()
    }
}

/// Records that `ancestors` contain a case that ended with `attempt`.
pub fn mark_ancestors(ancestors: &mut [Node], attempt: &Attempt) {
    for ancestor in ancestors {
        ancestor.has_case = true;
        ancestor.has_failed_case |= attempt.has_failed();
    }
}

/// The innermost of `ancestors` called `name`.
pub fn find_ancestor<'a>(ancestors: &'a [Node], name: &str) -> Option<&'a Node> {
    ancestors.iter().rfind(|ancestor| ancestor.name == name)
}

#[derive(Default)]
pub struct Tree<R> {
    reader: R,
    open_nodes: Vec<Node>,
}

impl<R: TreeReader> Dialect for Tree<R> {
    fn open(&mut self, name: &str, element: &Element, _: &mut Collector) -> Result<(), Cause> {
        self.open_nodes.push(Node {
            name: name.to_owned(),
            start: element.0.clone().into_owned(),
            is_detail: R::DETAILS.contains(&name),
            text: Excerpt::default(),
            children: Vec::new(),
            has_case: false,
            has_failed_case: false,
        });
        Ok(())
    }

    fn text(&mut self, text: &str) {
        if let Some(node) = self.open_nodes.last_mut().filter(|node| node.is_detail) {
            node.text.push(text);
        }
    }

    fn close(&mut self, collector: &mut Collector) -> Result<(), Cause> {
        let Some(node) = self.open_nodes.pop() else { return Ok(()) };
        self.reader.read_element(&node, &mut self.open_nodes, collector)?;
        if let Some(parent) = self.open_nodes.last_mut()
            && node.is_detail
            && parent.children.len() < MAX_CHILDREN
        {
            parent.children.push(node);
        }
        Ok(())
    }
}
