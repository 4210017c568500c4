//! One level of nesting in a TAP stream: its plan, and the leaves found under it so far.

use greenflag_events::text::counted;

use crate::{Case, Cause};
use greenflag_triage::Excerpt;

pub struct Leaf {
    pub case: Case,
    pub log: Excerpt,
}

#[derive(Default)]
pub struct Level {
    pub indent: usize,
    pub plan: Option<u64>,
    pub points: u64,
    /// Shows a repeated line standing in for a lost one, whatever order the points come in.
    sum_of_numbers: u128,
    pub leaves: Vec<Leaf>,
}

impl Level {
    pub fn at(indent: usize) -> Self {
        Self { indent, ..Self::default() }
    }

    /// Returns the point's number.
    pub fn count(&mut self, number: Option<u64>) -> u64 {
        self.points += 1;
        let number = number.unwrap_or(self.points);
        self.sum_of_numbers += u128::from(number);
        number
    }

    pub fn is_unused(&self) -> bool {
        self.plan.is_none() && self.points == 0
    }

    pub fn is_full(&self) -> bool {
        self.plan == Some(self.points)
    }

    pub fn check_plan(&self) -> Result<(), Cause> {
        let Some(plan) = self.plan else { return Ok(()) };
        let account = || {
            format!(
                "the plan is for {}, and there are results for {}",
                counted(plan, "test"),
                self.points
            )
        };
        if self.points < plan {
            Err(Cause::Truncated(account()))
        } else if self.points > plan {
            Err(Cause::Malformed(account()))
        } else if self.sum_of_numbers != u128::from(plan) * (u128::from(plan) + 1) / 2 {
            Err(Cause::Malformed(format!(
                "the tests of a plan are not numbered 1 to {plan}, so one is repeated and one lost"
            )))
        } else {
            Ok(())
        }
    }
}
