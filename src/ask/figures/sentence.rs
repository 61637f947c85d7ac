//! Says what a report that was worked out has counted.

use crate::ask::Grouping;
use crate::model::{Filter, Label, Metric};

/// `looks_ahead` is whether the filter reads later days than the one that it is worked out for.
pub fn sentence(filter: &Filter, grouping: &Grouping, labels: &[Label], looks_ahead: bool) -> String {
    let retention = || labels.iter().filter(|label| label.metric == Metric::RETENTION);
    let has_retention = retention().next().is_some();
    let mut sentences = Vec::new();
    if has_retention {
        let start = filter.cohort.as_ref().map_or("its set".into(), |cohort| format!("`{cohort}`"));
        sentences.push(format!("A cohort is the users who were in {start} on any day of a period."));
        let returns = filter.returns.as_deref().unwrap_or("active");
        sentences.push(format!("They have come back if they were in `{returns}` on any day of the later period."));
    }
    if let Some(sum) = &filter.sum {
        sentences.push(format!(
            "Lifetime value is all of a cohort's `{sum}` from the start of its own period, over its size."
        ));
    }

    let picked = match (&grouping.within, &grouping.by) {
        (None, None) => return sentences.join(" "),
        (Some(within), None) => format!("were in `{within}`"),
        (None, Some(by)) => format!("had that value of `{by}`"),
        (Some(within), Some(by)) => format!("were in `{within}` and had that value of `{by}`"),
    };
    if has_retention {
        let is_of_longer_new = |label: &Label| label.cohort.as_deref() == Some("new") && label.period.most_days() > 1;
        let new_users = match retention().any(is_of_longer_new) && !looks_ahead {
            true => " (for a week or month of new users, on any day of it when they were active)",
            false => "",
        };
        let later = if filter.sum.is_some() { "Their return and their sums are" } else { "Their return is" };
        sentences.push(format!(
            "It holds only those who {picked} on a day when they did what puts them in it{new_users}. \
             {later} not filtered."
        ));
    }
    if labels.iter().any(|label| label.metric.is_custom()) {
        sentences.push(format!(
            "A custom metric is of the users who {picked} on the days when its `of`, or else its `users`, reads its \
             first activity name. The rest of it is not filtered."
        ));
    }
    if labels.iter().any(|label| label.metric != Metric::RETENTION && !label.metric.is_custom()) {
        let elsewhere = if sentences.is_empty() { "A" } else { "In the other figures, a" };
        sentences.push(format!("{elsewhere} user is active only on the days when they {picked}."));
    }
    sentences.join(" ")
}
