//! The `[changes]` and `[notify]` tables: which changes are worth a message, and where to send it.

use std::str::FromStr;

use serde::Deserialize;
use strum::{IntoStaticStr, VariantArray};

use super::endpoint::Secret;
use super::reader::{Checked, Choice, Field, List, Table};
use crate::model::words;

const MAX_LINK_BYTES: usize = 500;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ChangesTable {
    sensitivity: Option<Choice<Sensitivity>>,
}

impl ChangesTable {
    pub fn sensitivity(&self) -> Sensitivity {
        self.sensitivity.map(|Choice(sensitivity)| sensitivity).unwrap_or_default()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NotifyTable {
    url: Option<Field<String>>,
    format: Option<Choice<Service>>,
    on: Option<List<Choice<Topic>>>,
    dashboard: Option<Field<String>>,
}

/// How readily a movement in a figure is reported as a change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Sensitivity {
    Low,
    #[default]
    Normal,
    High,
}

impl FromStr for Sensitivity {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        words::variant(text)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Service {
    Slack,
    Discord,
    Teams,
    Json,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Topic {
    Change,
    Failure,
    Digest,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notify {
    /// This is a secret, because anyone who has a webhook's URL can post to it.
    pub url: Secret,
    pub service: Service,
    pub topics: Vec<Topic>,
    pub dashboard: Option<String>,
}

impl Notify {
    pub(super) fn read(table: &Field<Table<NotifyTable>>) -> Checked<Self> {
        let topics = match &table.on {
            Some(list) => list.distinct(|topic| Ok(topic.0))?,
            None => vec![Topic::Change, Topic::Failure],
        };
        Ok(Self {
            url: webhook(table.require(&table.url, "url", "\"${SLACK_WEBHOOK}\"")?)?,
            service: table.format.map_or(Service::Slack, |Choice(service)| service),
            topics,
            dashboard: table.dashboard.as_ref().map(link).transpose()?,
        })
    }
}

fn check_scheme(field: &Field<String>, text: &str) -> Checked<()> {
    match text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase()).as_deref() {
        Some("http" | "https") => Ok(()),
        _ => Err(field.complaint("must start with https:// or http://")),
    }
}

fn webhook(field: &Field<String>) -> Checked<Secret> {
    let text = field.trim();
    if !text.starts_with("${") {
        check_scheme(field, text)?;
    }
    Secret::checked(text, field)
}

fn link(field: &Field<String>) -> Checked<String> {
    let text = field.trim();
    check_scheme(field, text)?;
    // Each of these characters would end the link early in the markup of some chat service.
    if text.len() > MAX_LINK_BYTES || text.contains(|c: char| c.is_whitespace() || c.is_control() || "<>|".contains(c))
    {
        return Err(field.complaint(format!("takes at most {MAX_LINK_BYTES} bytes, and no space, <, > or |")));
    }
    Ok(text.into())
}
