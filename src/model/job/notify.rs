//! The `[changes]` and `[notify]` tables: what is news, and where to send it.

use std::str::FromStr;

use super::endpoint::Secret;
use super::table::{Checked, Field, Table};
use crate::model::words;

const MAX_LINK_BYTES: usize = 500;

/// How readily a figure is called a change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Sensitivity {
    Low,
    #[default]
    Normal,
    High,
}

impl FromStr for Sensitivity {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        words::choose(text, &[("low", Self::Low), ("normal", Self::Normal), ("high", Self::High)])
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Slack,
    Discord,
    Teams,
    Json,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Change,
    Failure,
    Digest,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notify {
    /// Whoever has a webhook's URL can post to it.
    pub url: Secret,
    pub service: Service,
    pub topics: Vec<Topic>,
    pub dashboard: Option<String>,
}

impl Notify {
    pub(super) fn read(table: &Table) -> Checked<Self> {
        let services = [
            ("slack", Service::Slack),
            ("discord", Service::Discord),
            ("teams", Service::Teams),
            ("json", Service::Json),
        ];
        let topics = [("change", Topic::Change), ("failure", Topic::Failure), ("digest", Topic::Digest)];
        let topics = table.optional("on", |field| field.list(|item| item.choice(&topics)))?;
        Ok(Self {
            url: webhook(&table.required("url", "\"${SLACK_WEBHOOK}\"")?)?,
            service: table.optional("format", |field| field.choice(&services))?.unwrap_or(Service::Slack),
            topics: topics.unwrap_or(vec![Topic::Change, Topic::Failure]),
            dashboard: table.optional("dashboard", link)?,
        })
    }
}

fn check_scheme(field: &Field, text: &str) -> Checked<()> {
    match text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase()).as_deref() {
        Some("http" | "https") => Ok(()),
        _ => Err(field.complaint("must start with https:// or http://")),
    }
}

fn webhook(field: &Field) -> Checked<Secret> {
    let text = field.text()?.trim();
    if !text.starts_with("${") {
        check_scheme(field, text)?;
    }
    Secret::checked(text, field)
}

fn link(field: &Field) -> Checked<String> {
    let text = field.text()?.trim();
    check_scheme(field, text)?;
    // These end a link in one service or another.
    if text.len() > MAX_LINK_BYTES || text.contains(|c: char| c.is_whitespace() || c.is_control() || "<>|".contains(c))
    {
        return Err(field.complaint(format!("takes at most {MAX_LINK_BYTES} bytes, and no space, <, > or |")));
    }
    Ok(text.into())
}
