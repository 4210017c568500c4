//! Reads failures from log files, test reports and `logs` lines, on all cores.

use std::io::{self, BufRead, Cursor, Read};

use anyhow::{Context, Result, anyhow};
use greenflag_events::text::test_on_variant;
use greenflag_events::{Text, limits};
use greenflag_reports::{Options, ReportFile, Rules, decode_text, read_excerpt};
use greenflag_triage::{Masks, Origin, Sketch};
use rayon::prelude::*;
use serde::Deserialize;

use super::{Failure, Failures};
use crate::json_lines::read_line;
use crate::render::Progress;

/// How many bytes of lines, or how many files, are sketched in parallel at a time.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_FILES: usize = 256;
const PEEK_BYTES: u64 = 4096;

/// A `logs` event, though here the project is optional.
#[derive(Deserialize)]
struct LogLine<'a> {
    #[serde(borrow)]
    result: Text<'a>,
    text: Text<'a>,
    project: Option<Text<'a>>,
    test: Option<Text<'a>>,
    variant: Option<Text<'a>>,
    bench: Option<Text<'a>>,
}

pub fn read_all(files: &[ReportFile], masks: &Masks, progress: &Progress) -> Result<Failures> {
    let mut failures = Failures::default();
    // One large file is read in parallel within itself, and many small ones side by side.
    let (large, small): (Vec<&ReportFile>, Vec<&ReportFile>) = files.iter().partition(|file| {
        file.path
            .as_ref()
            .and_then(|path| path.metadata().ok())
            .is_none_or(|it| it.len() > BATCH_BYTES as u64)
    });
    for batch in small.chunks(BATCH_FILES) {
        let collect = |file: &&ReportFile| {
            let mut found = Vec::new();
            read_file(file, masks, progress, &mut |failure| found.push(failure)).map(|()| found)
        };
        batch
            .par_iter()
            .map(collect)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .for_each(|failure| failures.add(failure));
    }
    large.into_iter().try_for_each(|file| {
        read_file(file, masks, progress, &mut |failure| failures.add(failure))
    })?;
    Ok(failures)
}

fn read_file(
    file: &ReportFile,
    masks: &Masks,
    progress: &Progress,
    add: &mut dyn FnMut(Failure),
) -> Result<()> {
    let mut read = || -> Result<()> {
        let (mut text, mut start) =
            (decode_text(progress.open(file.path.as_deref())?)?, Vec::new());
        text.by_ref().take(PEEK_BYTES).read_to_end(&mut start)?;
        let first = String::from_utf8_lossy(start.trim_ascii_start()).into_owned();
        let text = Cursor::new(start).chain(text);
        let first_line = first.lines().next().unwrap_or_default();
        let has_key = |key| first_line.starts_with('{') && first_line.contains(key);
        if (has_key("\"result\"") || has_key("\"text\""))
            && !has_key("\"phases\"")
            && !has_key("\"tests\"")
        {
            read_log_lines(text, masks, add)
        } else if file.is_named_like_report()
            || ["<?xml", "<testsuite", "<robot", "TAP version"]
                .iter()
                .any(|it| first.starts_with(it))
            || has_key("\"Action\"")
        {
            read_report(file, text, masks, add)
        } else {
            let sketch = Sketch::of(&read_excerpt(text)?, Origin::default(), masks);
            add(Failure {
                project: String::new(),
                id: file.name.clone(),
                test: String::new(),
                variant: String::new(),
                sketch,
            });
            Ok(())
        }
    };
    read().with_context(|| file.name.clone())
}

fn read_log_lines(
    mut text: impl BufRead,
    masks: &Masks,
    add: &mut dyn FnMut(Failure),
) -> Result<()> {
    let (mut line, mut batch, mut spans, mut done) = (Vec::new(), Vec::new(), Vec::new(), 0);
    loop {
        let has_more = read_line(&mut text, true, &mut line)?;
        if has_more {
            spans.push(batch.len()..batch.len() + line.len());
            batch.extend_from_slice(&line);
        }
        if !has_more || batch.len() >= BATCH_BYTES {
            let sketch = |(index, span): (usize, &std::ops::Range<usize>)| {
                sketch_log_line(&batch[span.clone()], masks)
                    .with_context(|| format!("record {}", done + index + 1))
            };
            spans
                .par_iter()
                .enumerate()
                .map(sketch)
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .for_each(&mut *add);
            done += spans.len();
            batch.clear();
            spans.clear();
        }
        if !has_more {
            return Ok(());
        }
    }
}

fn sketch_log_line(line: &[u8], masks: &Masks) -> Result<Failure> {
    anyhow::ensure!(
        line.len() <= limits::RECORD_BYTES,
        "it is too large, and not a JSON object with a text that can be cut"
    );
    let log: LogLine = serde_json::from_slice(line)?;
    let [project, test, variant, bench] = [&log.project, &log.test, &log.variant, &log.bench]
        .map(|field| field.as_deref().unwrap_or_default());
    let sketch = Sketch::of(&log.text, Origin { test, bench }, masks);
    Ok(Failure {
        project: project.into(),
        id: log.result.to_string(),
        test: test.into(),
        variant: variant.into(),
        sketch,
    })
}

fn read_report(
    file: &ReportFile,
    text: impl Read,
    masks: &Masks,
    add: &mut dyn FnMut(Failure),
) -> Result<()> {
    // A declared encoding is honoured only where no BOM has already decided it.
    let input: Box<dyn Read> = match &file.path {
        Some(path) if path.is_file() => Box::new(std::fs::File::open(path)?),
        _ => Box::new(text),
    };
    let options = Options {
        file_stem: file.stem(),
        variant: None,
        rules: &Rules::default(),
        keep_cases: true,
    };
    let mut report =
        greenflag_reports::read(input, &options).map_err(|refusal| anyhow!("{refusal}"))?;
    report.cases()?.try_for_each(|case| -> io::Result<()> {
        let case = case?;
        if case.last.has_failed() {
            let origin =
                Origin { test: &case.name, bench: case.bench.as_deref().unwrap_or_default() };
            let sketch = Sketch::of_failure(&case.last.log, &case.last.message, origin, masks);
            let variant = case.variant.unwrap_or_default();
            let id = format!("{}: {}", file.name, test_on_variant(&case.name, &variant));
            add(Failure { project: String::new(), id, test: case.name, variant, sketch });
        }
        Ok(())
    })?;
    Ok(())
}
