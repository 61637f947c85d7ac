//! Growth accounting: where each period's actives came from, and who left.

use super::definition::{Definition, Shown, Subject};
use super::formula::{Formula, Identity};
use super::{Metric, Setting, Takes};
use crate::model::Set;

pub const LIFECYCLE: Setting = Setting { key: "lifecycle", takes: Takes::Units };

const fn of_each_period(name: &'static str, shown: Shown, formula: fn(&Subject) -> Formula) -> Definition {
    Definition { name, shown, labels: |metric, settings| settings.each(metric, &[LIFECYCLE]), formula }
}

pub const NEW: Definition = of_each_period("new", Shown::Users, |figure| Formula {
    fallback: figure.audience.set().is_none().then(|| Set::NEW.during(figure.period(0))),
    ..Formula::count(new(figure))
});

pub const RETAINED: Definition =
    of_each_period("retained", Shown::Users, |figure| Formula::share(retained(figure), figure.active_in(-1)));

pub const RESURRECTED: Definition = of_each_period("resurrected", Shown::Users, |figure| {
    let resurrected = arrived(figure).and(Set::SEEN.during(figure.period(-1)));
    let parts = vec![new(figure), retained(figure), resurrected.clone()];
    let identity = Identity { law: "active = new + retained + resurrected", total: figure.active_in(0), parts };
    Formula { identity: Some(identity), ..Formula::count(resurrected) }
});

pub const CHURNED: Definition = of_each_period("churned", Shown::Users, |figure| {
    let parts = vec![retained(figure), churned(figure)];
    let identity = Identity { law: "previous active = retained + churned", total: figure.active_in(-1), parts };
    Formula { identity: Some(identity), ..Formula::share(churned(figure), figure.active_in(-1)) }
});

pub const QUICK_RATIO: Definition =
    of_each_period("quick_ratio", Shown::Ratio, |figure| Formula::share(arrived(figure), churned(figure)));

/// The users who were first seen by the whole job in this period. They must be active in it too, so that the lifecycle
/// figures still add up if the bit of a user's first day was cleared later.
pub fn new(figure: &Subject) -> Set {
    figure.active_in(0).and(Set::NEW.during(figure.period(0)))
}

fn retained(figure: &Subject) -> Set {
    figure.active_in(-1).and(figure.active_in(0))
}

/// The users who are either new or resurrected.
fn arrived(figure: &Subject) -> Set {
    figure.active_in(0).and_not(figure.active_in(-1))
}

fn churned(figure: &Subject) -> Set {
    figure.active_in(-1).and_not(figure.active_in(0))
}

impl Metric {
    pub const NEW: Self = Self::named("new");
    pub const RETAINED: Self = Self::named("retained");
    pub const RESURRECTED: Self = Self::named("resurrected");
    pub const CHURNED: Self = Self::named("churned");
    pub const QUICK_RATIO: Self = Self::named("quick_ratio");
}
