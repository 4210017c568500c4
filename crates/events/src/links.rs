//! The addresses of the dashboard's pages, which alerts lead to as well.

use crate::Digest;

/// Within one project.
#[derive(Clone)]
pub struct Links(pub String);

impl Links {
    pub fn with(&self, path: &str, pairs: &[(&str, &str)]) -> String {
        let pairs = [("project", self.0.as_str())]
            .into_iter()
            .chain(pairs.iter().copied())
            .filter(|(_, value)| !value.is_empty());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
    }

    pub fn page(&self, path: &str) -> String {
        self.with(path, &[])
    }

    pub fn build(&self, build: &str) -> String {
        self.with("/build", &[("build", build)])
    }

    pub fn grid(&self, build: &str) -> String {
        self.with("/grid", &[("build", build)])
    }

    pub fn test(&self, test: &str) -> String {
        self.with("/test", &[("test", test)])
    }

    pub fn cluster(&self, id: &Digest) -> String {
        self.with("/cluster", &[("id", &id.to_string())])
    }

    pub fn search(&self, id: &Digest) -> String {
        self.with("/culprit", &[("id", &id.to_string())])
    }

    pub fn log(&self, result: &Digest) -> String {
        self.with("/log", &[("result", &result.to_string())])
    }
}
