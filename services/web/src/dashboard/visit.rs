//! What every page is made from: who is asking, for which project, and where to look.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::{StatusCode, Uri};
use axum::response::Html;
use axum::routing::{MethodRouter, get};
use greenflag_events::links::Links;
use greenflag_events::{Digest, Time, Topic};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Api;
use crate::access::{Access, Role};
use crate::archive::Reader;
use crate::refusal::{Answer, Refusal};

pub const SECTIONS: [(&str, &str); 9] = [
    ("/", "Builds"),
    ("/clusters", "Clusters"),
    ("/grid", "Tests"),
    ("/culprits", "Culprits"),
    ("/quarantine", "Quarantine"),
    ("/races", "Races"),
    ("/fleet", "Fleet"),
    ("/dead-letters", "Dead letters"),
    ("/actions", "Actions"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    project: Option<String>,
    pub build: String,
    pub test: String,
    pub variant: String,
    pub id: Digest,
    pub result: Option<Digest>,
    pub q: String,
    pub all: bool,
    pub page: u16,
}

pub struct Visit<'a> {
    pub api: &'a Api,
    pub access: &'a Access,
    pub index: &'a Reader,
    pub asked: Asked,
    pub project: String,
    pub projects: Vec<String>,
    pub links: Links,
    pub uri: Uri,
    pub is_indexed: bool,
}

impl Visit<'_> {
    pub fn can_operate(&self) -> bool {
        self.access.require(&[Role::Operate]).is_ok()
    }

    pub fn is_signed_in(&self) -> bool {
        self.api.tokens.is_some()
    }

    pub fn here(&self) -> &str {
        self.uri.path_and_query().map_or("/", |it| it.as_str())
    }

    pub fn home_of(&self, project: &str) -> String {
        Links(project.to_owned()).page("/")
    }

    pub fn skip(&self, page_size: u32) -> u32 {
        u32::from(self.asked.page) * page_size
    }

    /// The same page, so many further on.
    pub fn turned(&self, pages: i16) -> String {
        let others = form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes())
            .filter(|(name, _)| name != "page");
        let page = self.asked.page.saturating_add_signed(pages).to_string();
        format!(
            "{}?{}",
            self.uri.path(),
            form_urlencoded::Serializer::new(String::new())
                .extend_pairs(others)
                .append_pair("page", &page)
                .finish()
        )
    }

    pub fn entity<E: DeserializeOwned>(&self, topic: Topic, key: &str) -> Answer<Option<E>> {
        Ok(self
            .api
            .view
            .get(topic, key)?
            .and_then(|(_, event)| serde_json::from_slice(&event).ok()))
    }

    /// The project's, the latest to change first.
    pub fn recent<E: DeserializeOwned>(
        &self,
        topic: Topic,
        skip: u32,
        most: u32,
    ) -> Answer<Vec<E>> {
        Ok(self
            .api
            .view
            .recent(topic, &self.project, skip, most)?
            .iter()
            .filter_map(|event| serde_json::from_slice(event).ok())
            .collect())
    }

    pub fn short<'b>(&self, commit: &'b str) -> &'b str {
        greenflag_events::text::short_commit(commit)
    }

    pub fn percent(&self, share: &f64) -> String {
        greenflag_events::text::percent(*share)
    }

    pub fn when(&self, at: &Time) -> String {
        if at.unix_ms() == 0 {
            "undated".into()
        } else {
            format!("{} UTC", greenflag_events::text::head(&at.to_string(), 16).replace('T', " "))
        }
    }

    pub fn counted(&self, count: usize, noun: &str) -> String {
        greenflag_events::text::counted(count, noun)
    }
}

pub fn show(page: impl Template) -> Answer<String> {
    page.render().map_err(|error| Refusal(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

pub fn absent(what: &str) -> Refusal {
    Refusal(
        StatusCode::NOT_FOUND,
        format!("there is no such {what} here, or it has passed its retention"),
    )
}

/// `topics` are brought up to date first, as verdicts always are.
pub fn page(
    topics: &'static [Topic],
    make: fn(&Visit) -> Answer<String>,
) -> MethodRouter<Arc<Api>> {
    get(
        async move |State(api): State<Arc<Api>>,
                    Extension(access): Extension<Arc<Access>>,
                    uri: Uri,
                    asked: Result<Query<Asked>, QueryRejection>| {
            let Query(asked) =
                asked.map_err(|_| Refusal::bad("this address is not one that a page links to"))?;
            let is_indexed = api.archive.refresh().await;
            for &topic in topics.iter().chain(&[Topic::Verdicts]) {
                api.view.refresh(topic, &api.pool).await?;
            }
            let made = tokio::task::spawn_blocking(move || {
                let projects: Vec<String> = api
                    .view
                    .projects()?
                    .into_iter()
                    .filter(|project| access.covers(project))
                    .collect();
                asked.project.iter().try_for_each(|project| access.require_project(project))?;
                let project = asked
                    .project
                    .iter()
                    .chain(&projects)
                    .chain(access.projects.iter().flatten())
                    .next()
                    .cloned()
                    .unwrap_or_default();
                api.archive.read(|index| {
                    make(&Visit {
                        api: &api,
                        access: &access,
                        index,
                        asked,
                        links: Links(project.clone()),
                        project,
                        projects,
                        uri,
                        is_indexed,
                    })
                })
            });
            Ok::<_, Refusal>(Html(made.await.map_err(greenflag_runtime::Error::backend)??))
        },
    )
}
