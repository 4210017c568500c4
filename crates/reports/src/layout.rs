//! The forms in which one run may be written, and which of them to prefer.

use crate::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The usual layout of the format.
    Plain(Format),
    /// The output of `rebot`, which repeats the runs that it merged.
    RobotMerged,
    /// JUnit from TestNG's `JUnitReportReporter`, with a file for each class.
    TestngClassJunit,
    /// JUnit from TestNG's `JUnitXMLReporter`, with a file for each `<test>`.
    TestngSuiteJunit,
    /// CTest's log, of which only the tests with a failed attempt are read.
    CtestLog,
    /// CTest's JUnit, which repeats what the test programs themselves report.
    CtestJunit,
    /// `twister_report.xml`.
    TwisterPlatforms,
    /// `twister_suite_report.xml`.
    TwisterSuites,
    /// `twister.xml`, which has one case for each scenario.
    TwisterScenarios,
    /// A console that only counts its passes.
    UnnamedPasses,
}

/// Layouts that show more come first. JUnit precedes those that show no more than it does.
const PREFERENCE: [Layout; 25] = [
    Layout::RobotMerged,
    Layout::Plain(Format::Robot),
    Layout::Plain(Format::GoTestJson),
    Layout::Plain(Format::TwisterJson),
    Layout::TwisterPlatforms,
    Layout::TwisterSuites,
    Layout::Plain(Format::Openhtf),
    Layout::Plain(Format::Ctrf),
    Layout::Plain(Format::Cucumber),
    Layout::CtestLog,
    Layout::Plain(Format::Junit),
    Layout::Plain(Format::Testng),
    Layout::TestngClassJunit,
    Layout::TestngSuiteJunit,
    Layout::Plain(Format::GoogletestJson),
    Layout::CtestJunit,
    Layout::Plain(Format::Ctest),
    Layout::Plain(Format::Trx),
    Layout::Plain(Format::Nunit),
    Layout::Plain(Format::XunitNet),
    Layout::Plain(Format::Tap),
    Layout::Plain(Format::Ceedling),
    Layout::Plain(Format::Unity),
    Layout::Plain(Format::Csv),
    Layout::TwisterScenarios,
];

impl Layout {
    /// Lower is preferred.
    pub fn get_rank(self) -> usize {
        PREFERENCE.iter().position(|&layout| layout == self).unwrap_or(PREFERENCE.len())
    }
}
