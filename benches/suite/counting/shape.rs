//! How a workload's users are active.

use derive_more::Display;

/// The product is this many days old when the workload's days begin.
const EARLIER_DAYS: usize = 3 * 365;
const SHARE_ACTIVE: f64 = 0.03;

#[derive(Clone, Copy, PartialEq, Eq, Display)]
pub enum Shape {
    /// A quarter of the users are active each day, whatever they did before.
    #[display("uniform")]
    Uniform,
    /// See `aging_users`.
    #[display("like a real product")]
    Aging,
}

impl Shape {
    pub const ALL: [Self; 2] = [Self::Uniform, Self::Aging];
}

/// The bitmap of one of `days`. As many users join each day, and ids follow the order of joining. All are active on
/// their first day, and ever fewer with age, so that 3% of all `users` are active on the last day.
pub fn aging_users(users: u64, days: usize, index: usize, random: &mut fastrand::Rng) -> Vec<u8> {
    let cohorts = EARLIER_DAYS + days;
    let (joining, newest) = (users / cohorts as u64, EARLIER_DAYS + index);
    let decay = |age: usize| 1.0 / (age as f64).sqrt();
    let next_day_rate = (SHARE_ACTIVE * cohorts as f64 - 1.0) / (1..cohorts).map(decay).sum::<f64>();
    let mut bitmap = vec![0; (joining * (newest as u64 + 1)).div_ceil(8) as usize];
    for cohort in 0..=newest {
        let rate = if cohort == newest { 1.0 } else { next_day_rate * decay(newest - cohort) };
        // The gaps between active users follow a geometric distribution.
        let mut gap = || if rate < 1.0 { ((1.0 - random.f64()).ln() / (1.0 - rate).ln()) as u64 } else { 0 };
        let (first, end) = (joining * cohort as u64, joining * (cohort as u64 + 1));
        let active = std::iter::successors(Some(first + gap()), |user| Some(user + 1 + gap()));
        active.take_while(|user| *user < end).for_each(|user| bitmap[user as usize / 8] |= 0x80 >> (user % 8));
    }
    bitmap
}
