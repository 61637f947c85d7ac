//! Keeps in Redis the figures of as many days as the job asks for, and the rest in history alone.

use crate::model::{Day, Result, Span, list_days};
use crate::results::Lease;
use crate::run::Context;
use crate::store::history::{History, group_of};

/// `history` must have the run's last copy. A month's is read back before any of its days leaves Redis.
pub fn place(context: &Context, lease: &Lease, history: &History, last_closed: Day) -> Result<()> {
    let Context { results, stop, .. } = *context;
    let oldest_in_redis =
        history.settings.figures_in_redis_days.map_or(Day::MIN, |days| Span::ending(last_closed, days).first);
    let days: Vec<_> = results.filed_days()?.into_iter().flat_map(Span::days).collect();
    let misplaced =
        days.iter().zip(results.have_moved(&days)?).filter(|(day, moved)| *moved != (**day < oldest_in_redis));
    let (leaving, returning): (Vec<_>, Vec<_>) = misplaced.map(|(day, _)| *day).partition(|day| *day < oldest_in_redis);

    let (month_of, mut left) = (|day: &Day| group_of(&results.key(day)), Vec::new());
    for days in leaving.chunk_by(|a, b| month_of(a) == month_of(b)) {
        let Some(copy) = history.group(&month_of(&days[0]))? else {
            tracing::warn!("{}", history.damaged_group(&month_of(&days[0])));
            continue;
        };
        for &day in days {
            stop.check()?;
            if let Some(writes) = results.write_move_out(day, &copy)? {
                lease.commit([writes])?;
                left.push(day);
            }
        }
    }
    for &day in &returning {
        stop.check()?;
        lease.commit([results.write_move_back(day)?])?;
    }
    for (days, place) in [(left, "in history alone"), (returning, "back in Redis")] {
        if !days.is_empty() {
            tracing::info!("the figures of {} are now {place}", list_days(days));
        }
    }
    Ok(())
}
