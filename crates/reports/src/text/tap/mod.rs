//! TAP 13 and 14, and KTAP and KUnit, alone or inside a console. The plans are what shows that
//! nothing was lost, so a stream that breaks one is refused.

mod level;
mod line;

use greenflag_events::Outcome;

use greenflag_triage::Excerpt;

use crate::case::qualified;
use crate::collector::Collector;
use crate::{Attempt, Case, Cause};
use level::{Leaf, Level};
use line::{Kind, Point};

const DEEPEST: usize = 100;
/// Comments with which producers announce their next test.
const NEXT_TEST_COMMENTS: [&str; 3] = ["Subtest", "selftests:", "RUN "];

/// The test point that was read last.
#[derive(Clone, Copy)]
struct Previous {
    indent: usize,
    /// It is the last leaf of the innermost level, rather than a parent.
    is_leaf: bool,
    in_yaml: bool,
    /// TAP explains a failure after its line. The kernel does so before.
    takes_comments: bool,
}

#[derive(Default)]
pub struct Stream {
    root: Level,
    nested: Vec<Level>,
    previous: Option<Previous>,
    /// Output that belongs to the next test point.
    pending: Excerpt,
    /// Test points whose subtests follow them in braces.
    open_braces: Vec<String>,
    is_numbered: bool,
    is_ktap: bool,
    is_kernel: bool,
    /// A version or a plan was seen, or the first line is a test point.
    is_tap: bool,
    has_bailed_out: bool,
}

impl Stream {
    /// `start` is the start of the console.
    pub fn new(start: &str) -> Self {
        let first_line =
            start.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
        let is_tap = matches!(
            line::classify(first_line.unwrap_or_default(), false),
            Kind::Point(_) | Kind::BailOut(_)
        );
        Self { is_tap, ..Self::default() }
    }

    /// Returns whether the console held TAP.
    pub fn finish(mut self, collector: &mut Collector) -> Result<bool, Cause> {
        if self.is_tap && !self.has_bailed_out {
            self.end_document(collector)?;
        }
        Ok(self.is_tap)
    }

    fn innermost(&mut self) -> &mut Level {
        self.nested.last_mut().unwrap_or(&mut self.root)
    }

    /// `unwrapped` is `cleaned` without its console's prefix. Returns whether the line belongs to TAP.
    pub fn read_line(
        &mut self,
        cleaned: &str,
        unwrapped: &str,
        collector: &mut Collector,
    ) -> Result<bool, Cause> {
        let text = unwrapped.trim();
        let indent = unwrapped.len() - unwrapped.trim_start().len();
        if self.has_bailed_out || text.is_empty() || self.read_yaml(indent, text) {
            return Ok(true);
        }
        match line::classify(text, self.is_kernel) {
            Kind::Version { is_ktap } => {
                self.start_level(indent, true, collector)?;
                self.is_ktap |= is_ktap;
                self.is_kernel |= is_ktap || cleaned.starts_with(['[', '<']);
            }
            Kind::Plan(count) => {
                self.start_level(indent, false, collector)?;
                self.innermost().plan = Some(count);
            }
            Kind::Point(point) if point.number.is_none() && self.is_noise(indent) => {
                self.add_output(text, cleaned)
            }
            Kind::Point(_)
                if text.ends_with(" {")
                    && self.open_braces.len() < DEEPEST
                    && line::is_braced(text) =>
            {
                self.previous = None;
                self.open_braces.push(text.trim_end_matches(" {").to_owned());
            }
            Kind::Point(point) => self.add_point(indent, point, collector)?,
            Kind::Other
                if text == "}"
                    && self.nested.last().is_some_and(|level| level.indent > indent)
                    && !self.open_braces.is_empty() =>
            {
                if let Kind::Point(parent) =
                    line::classify(&self.open_braces.pop().unwrap_or_default(), false)
                {
                    self.add_point(indent, parent, collector)?;
                }
            }
            Kind::BailOut(reason) if self.is_tap => self.bail_out(reason, collector)?,
            _ => {
                self.add_output(text, cleaned);
                return Ok(self.is_tap && text.starts_with('#'));
            }
        }
        Ok(true)
    }

    /// Whether a line that starts with "ok" and has no number is just output.
    fn is_noise(&self, indent: usize) -> bool {
        !self.is_tap
            || self.is_kernel
            || self.is_numbered && indent > self.nested.last().unwrap_or(&self.root).indent
    }

    /// Returns whether the line is part of the last point's YAML block, where "ok" is just text.
    fn read_yaml(&mut self, indent: usize, text: &str) -> bool {
        let Some(previous) = &mut self.previous else { return false };
        let was_in_yaml = previous.in_yaml && indent > previous.indent;
        let ends_block = text == "..." && indent <= previous.indent + 4;
        previous.in_yaml =
            if was_in_yaml { !ends_block } else { text == "---" && indent > previous.indent };
        let Previous { in_yaml, is_leaf, .. } = *previous;
        if let Some(Leaf { case, log }) =
            self.innermost().leaves.last_mut().filter(|_| was_in_yaml && in_yaml && is_leaf)
        {
            let (key, value) = text.split_once(": ").unwrap_or_default();
            match key {
                "duration_ms" => {
                    case.last.duration_s = value.parse::<f64>().ok().map(|ms| ms / 1000.0)
                }
                "message" | "error"
                    if case.last.message.is_empty() && !value.starts_with(['|', '>']) =>
                {
                    case.last.message = value.trim_matches(['\'', '"']).to_owned();
                }
                _ => {}
            }
            if key != "duration_ms" {
                log.push_line(text);
            }
        }
        was_in_yaml || in_yaml
    }

    fn add_output(&mut self, text: &str, line: &str) {
        let comment = text.strip_prefix('#').map(str::trim_start);
        let announces_test = comment.is_some_and(|comment| {
            NEXT_TEST_COMMENTS.iter().any(|start| comment.starts_with(start))
        });
        if let Some(previous) = self.previous.as_mut().filter(|_| announces_test) {
            previous.takes_comments = false;
        }
        let is_for_previous = self.previous.is_some_and(|previous| previous.takes_comments);
        match self.nested.last_mut().unwrap_or(&mut self.root).leaves.last_mut() {
            Some(leaf) if is_for_previous => leaf.log.push_line(line),
            _ if announces_test => {}
            _ => self.pending.push_line(line),
        }
    }

    /// Makes the innermost level the one that a version or plan line at `indent` speaks of.
    fn start_level(
        &mut self,
        indent: usize,
        is_version: bool,
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        self.previous = None;
        let is_first = !std::mem::replace(&mut self.is_tap, true);
        if is_first && is_version {
            // Whatever looked like TAP before this was the console's own noise.
            (self.root, self.nested, self.pending) =
                (Level::at(indent), Vec::new(), Excerpt::default());
        }
        let (is_nested, level) = (!self.nested.is_empty(), self.innermost());
        let is_taken = level.plan.is_some() || is_version && level.points > 0;
        if indent > level.indent
            || indent == level.indent && is_version && level.plan.is_some() && !level.is_full()
        {
            // Some loggers drop indentation, and then only the version line shows the nesting.
            self.descend(indent)
        } else if is_nested && (indent < level.indent || is_taken) {
            Err(Cause::Truncated("a subtest has no result line".into()))
        } else if is_taken {
            self.end_document(collector)
        } else {
            Ok(())
        }
    }

    fn descend(&mut self, indent: usize) -> Result<(), Cause> {
        self.nested.push(Level::at(indent));
        if self.nested.len() > DEEPEST {
            Err(Cause::Limit(format!("{DEEPEST} nested subtests")))
        } else {
            Ok(())
        }
    }

    /// Closes the levels that a point at `indent` is the parent of, and returns their leaves.
    fn take_children(&mut self, indent: usize, parent_failed: bool) -> Result<Vec<Leaf>, Cause> {
        let outer_indent = self.nested.iter().rev().nth(1).unwrap_or(&self.root).indent;
        let ends = |level: &mut Level| {
            level.indent > indent || level.indent == outer_indent && level.is_full()
        };
        let Some(level) = self.nested.pop_if(ends) else { return Ok(Vec::new()) };
        if self.nested.last().is_some_and(|outer| outer.indent > indent) {
            return Err(Cause::Malformed("a subtest has no result line".into()));
        }
        // A subtest that died early has broken its plan, and its parent has said so.
        if !parent_failed {
            level.check_plan()?;
        }
        Ok(level.leaves)
    }

    fn add_point(
        &mut self,
        indent: usize,
        point: Point,
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        let mut leaves = self.take_children(indent, point.outcome != Outcome::Pass)?;
        if indent > self.innermost().indent {
            self.descend(indent)?;
        }
        if self.nested.is_empty() && self.is_tap {
            self.root.leaves.drain(..).try_for_each(|leaf| emit(leaf, collector))?;
        }
        self.is_numbered |= point.number.is_some();
        // A failure is never passed over as something that is not a report.
        self.is_tap |= point.outcome == Outcome::Fail;
        let number = self.innermost().count(point.number);
        let name = match (point.name.is_empty(), self.nested.is_empty()) {
            (false, _) => point.name,
            (true, false) => number.to_string(),
            (true, true) => format!("{} {number}", collector.file_stem()),
        };
        leaves.iter_mut().for_each(|leaf| leaf.case.name = qualified(&name, "/", &leaf.case.name));

        let (failed, log) = (point.outcome == Outcome::Fail, std::mem::take(&mut self.pending));
        let is_leaf =
            leaves.is_empty() || failed && !leaves.iter().any(|leaf| leaf.case.last.has_failed());
        if is_leaf {
            let ms = point
                .remark
                .strip_prefix("time=")
                .and_then(|time| time.strip_suffix("ms")?.parse::<f64>().ok());
            let attempt =
                Attempt::with(point.outcome, if ms.is_some() { "" } else { point.remark }, "");
            let case = Case::new(name, Attempt { duration_s: ms.map(|ms| ms / 1000.0), ..attempt });
            let case = Case { is_container: !leaves.is_empty(), ..case };
            leaves.push(Leaf { case, log: if failed { log } else { Excerpt::default() } });
        }
        self.previous = Some(Previous {
            indent,
            is_leaf,
            in_yaml: false,
            takes_comments: is_leaf && failed && !self.is_kernel,
        });
        self.innermost().leaves.extend(leaves);
        Ok(())
    }

    /// The stream says itself why it ends early, so its plans no longer bind.
    fn bail_out(&mut self, reason: &str, collector: &mut Collector) -> Result<(), Cause> {
        self.has_bailed_out = true;
        self.pending.push_line(reason);
        let case =
            Case::new(collector.file_stem().to_owned(), Attempt::with(Outcome::Fail, reason, ""))
                .standing_for("bail out");
        let bail_out = Leaf { case, log: std::mem::take(&mut self.pending) };
        let levels = [&mut self.root].into_iter().chain(&mut self.nested);
        levels
            .flat_map(|level| level.leaves.drain(..))
            .chain([bail_out])
            .try_for_each(|leaf| emit(leaf, collector))
    }

    fn end_document(&mut self, collector: &mut Collector) -> Result<(), Cause> {
        if !self.nested.is_empty() || !self.open_braces.is_empty() {
            return Err(Cause::Truncated("it ends inside a subtest".into()));
        } else if self.root.plan.is_none() && (!self.is_ktap || self.root.is_unused()) {
            return Err(Cause::Truncated("it has no plan line, such as 1..12".into()));
        }
        self.root.check_plan()?;
        let next = Level::at(self.root.indent);
        std::mem::replace(&mut self.root, next)
            .leaves
            .into_iter()
            .try_for_each(|leaf| emit(leaf, collector))
    }
}

fn emit(Leaf { mut case, log }: Leaf, collector: &mut Collector) -> Result<(), Cause> {
    case.last.log = log.finish();
    if case.last.message.is_empty() {
        // The first line of a YAML block scalar, or else the first diagnostic that speaks of failing.
        let lines = || case.last.log.lines();
        let block = lines()
            .skip_while(|line| !line.starts_with("error: |") && !line.starts_with("message: |"))
            .nth(1);
        let diagnostic = || {
            lines()
                .filter_map(|line| line.split_once('#'))
                .find(|(_, text)| text.to_lowercase().contains("fail"))
        };
        case.last.message = block.or_else(|| Some(diagnostic()?.1)).unwrap_or_default().to_owned();
    }
    collector.add(case)
}
