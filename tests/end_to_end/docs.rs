//! The commands in the docs. Those in `sh` blocks are run, and the rest, which need a fleet or a repository, are parsed.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::harness::{Run, Workspace, repository};

#[test]
fn every_documented_command_works() {
    let pages = repository("docs")
        .read_dir()
        .unwrap()
        .map(|page| page.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "md"));
    let binaries = Path::new(env!("CARGO_BIN_EXE_greenflag")).parent().unwrap();
    let mut checked = 0;
    for page in pages.chain([repository("README.md")]) {
        let (text, workspace) =
            (fs::read_to_string(&page).unwrap().replace("\\\n", " "), Workspace::new());
        std::os::unix::fs::symlink(repository("examples"), workspace.path("examples")).unwrap();
        for (language, block) in
            text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
        {
            for line in block
                .lines()
                .filter(|line| line.starts_with("greenflag ") || line.contains("do greenflag "))
            {
                let (command, _) = line
                    .split_once(" -- ")
                    .or(line.split_once(" #"))
                    .or(line.split_once(" >>"))
                    .unwrap_or((line, ""));
                // Another test plays the demo.
                let script = if language == "sh" && !line.contains("demo") {
                    line.to_owned()
                } else {
                    format!("{command} --help")
                };
                let mut shell = Command::new("sh");
                shell
                    .args(["-c", &script])
                    .current_dir(workspace.path(""))
                    .env_clear()
                    .env("PATH", format!("{}:{}", binaries.display(), env!("PATH")));
                let run = Run::of(&mut shell);
                assert!(
                    run.code <= 2 && !run.stdout.is_empty(),
                    "{}: {line}: {run:?}",
                    page.display()
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 20);
}
