//! The file of tokens, each with its roles, projects and benches.

use std::path::Path;
use std::sync::Arc;

use greenflag_config::{Document, Problems, Table};
use greenflag_events::text::is_pattern;
use subtle::ConstantTimeEq;

use crate::access::{Access, Role};

const SHORTEST_SECRET: usize = 16;

pub struct Tokens(Vec<(String, Arc<Access>)>);

fn check_benches(access: &Access, table: &mut Table) {
    let Some(patterns) = &access.benches else { return };
    if !access.has(Role::Agent) || access.has(Role::Submit) || access.has(Role::Operate) {
        table.report("benches", "benches: the token needs the role agent, and neither submit nor operate, which no bench limits");
    }
    if !patterns.iter().all(|pattern| is_pattern(pattern)) {
        table.report("benches", r"benches: in a pattern, \ must be followed by * or \");
    }
}

impl Tokens {
    pub fn read(path: &Path) -> Result<Self, Problems> {
        let document = Document::open(path)?;
        let (mut root, mut tokens) = (document.root()?, Vec::<(String, _)>::new());
        for mut table in root.tables("token") {
            let text = table.confidential("secret", "secret_env").unwrap_or_default();
            if text.len() < SHORTEST_SECRET || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
                table.report("secret", "secret: give 16 or more characters and no spaces, as `openssl rand -hex 24` does");
            } else if tokens.iter().any(|(known, _)| *known == text) {
                table.report("secret", "secret: another token has the same one");
            }
            let access = Access {
                name: table.required("name").unwrap_or_default(),
                roles: table.required("roles").unwrap_or_default(),
                projects: table.optional("projects"),
                benches: table.optional("benches"),
            };
            if access.roles.contains(&Role::Agent) && access.projects.is_some() {
                table.report("projects", "projects: benches serve every project, so an agent's token cannot be limited to some");
            }
            check_benches(&access, &mut table);
            table.finish();
            tokens.push((text, Arc::new(access)));
        }
        if tokens.is_empty() {
            root.report("token", "the file has no [[token]]");
        }
        root.finish();
        document.check().map(|()| Self(tokens))
    }

    pub(crate) fn access(&self, secret: &str) -> Option<Arc<Access>> {
        let found =
            self.0.iter().find(|(known, _)| known.as_bytes().ct_eq(secret.as_bytes()).into());
        found.map(|(_, access)| access.clone())
    }
}
