//! Finds the other ids of the people who are to be forgotten.

use std::collections::BTreeSet;

use super::target::Target;
use crate::model::{Ids, Result};

/// The ids that imports have linked to any of `ids`, or to one another from there. They include those of `ids` that
/// have a link.
///
/// A visitor's history is stored under their user, and an old log would bring it back under the visitor. So neither id
/// can be erased without the other.
pub fn linked_ids(targets: &[Target], ids: &[String]) -> Result<BTreeSet<String>> {
    let (asked, mut linked) = (BTreeSet::from_iter(ids.iter().map(String::as_str)), BTreeSet::<String>::new());
    loop {
        let before = linked.len();
        for history in targets.iter().filter_map(Target::history) {
            history.visit_links(&mut |link| {
                if [link.visitor, link.user].iter().any(|id| asked.contains(id) || linked.contains(*id)) {
                    linked.extend([link.visitor.into(), link.user.into()]);
                }
            })?;
        }
        if linked.len() == before {
            // A job of integer ids may have been given other anonymous ones, under which it has stored nothing.
            let has_integer_ids = targets.iter().any(|target| target.context.job().source.ids == Ids::Integer);
            linked.retain(|id| !has_integer_ids || id.parse::<u64>().is_ok());
            return Ok(linked);
        }
    }
}
