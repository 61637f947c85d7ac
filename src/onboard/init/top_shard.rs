//! Finds the shard in keys that have only one so far.
//!
//! Sign-ups all land in the highest shard, so by their names alone its number is fixed text, or an hour. The activity's
//! keys show where a shard's number goes.

use super::layout::{Kind, Layout};
use crate::model::Template;

/// Returns a sharded version of `layout`, if its keys have the number of one of `activity`'s shards in the place where
/// `activity`'s keys have theirs. Returns `None` if they do not, or if `layout` is sharded already.
pub fn sharded_like(activity: &Layout, layout: &Layout) -> Option<Layout> {
    let (before, rest) = activity.title().split_once("{shard")?;
    let (padding, after) = rest.split_once('}')?;
    if layout.title().contains("{shard") || layout.kind == Kind::Calendars {
        return None;
    }
    let placeholder = format!("{{shard{padding}}}");
    let highest = activity.keys.iter().filter_map(|key| key.shard).max()?;
    let is_placed_alike = |template: &String| {
        template.split_once(&placeholder).is_some_and(|(own_before, own_after)| {
            own_before.contains("{date") == before.contains("{date")
                && own_before.chars().next_back() == before.chars().next_back()
                && own_after.chars().next() == after.chars().next()
        })
    };
    let mut candidates = with_a_number_as_shard(layout, activity.kind, &placeholder);
    candidates.retain(|(_, template)| is_placed_alike(template));
    candidates.into_iter().rev().find_map(|(kind, text)| {
        let template: Template = text.parse().ok()?;
        let mut keys = layout.keys.clone();
        for key in &mut keys {
            let shard = template.patterns(key.day).iter().find_map(|pattern| {
                pattern.shard(key.name.strip_prefix(&pattern.prefix)?.strip_suffix(&pattern.suffix)?)
            });
            key.shard = Some(shard.filter(|shard| *shard <= highest)?);
        }
        Some(Layout { templates: vec![text], kind, keys, doubts: Vec::new(), ..layout.clone() })
    })
}

/// Each template that has `placeholder` for one of the layout's fixed numbers, or for its hour.
fn with_a_number_as_shard(layout: &Layout, activity: Kind, placeholder: &str) -> Vec<(Kind, String)> {
    let (title, mut templates, mut start) = (layout.title(), Vec::new(), 0);
    for run in title.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        let end = start + run.len();
        if run[0].is_ascii_digit() {
            templates.push((layout.kind, format!("{}{placeholder}{}", &title[..start], &title[end..])));
        }
        start = end;
    }
    let hour = title.split_once("%H}").or(title.split_once("%-H}")).filter(|_| activity != Kind::Hourly);
    if let Some((before, after)) = hour {
        // The date ends with the letter of its last field, and the text from there on leads to the number.
        let last_field = before.rfind('%').and_then(|at| Some(at + before[at..].find(['d', 'm', 'y', 'Y'])? + 1));
        if let Some((date, between)) = last_field.map(|end| before.split_at(end)) {
            templates.push((Kind::Daily, format!("{date}}}{between}{placeholder}{after}")));
        }
    }
    templates
}
