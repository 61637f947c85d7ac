//! Whether ids count up and, if so, which was the first to be given out on the job's first day.
//!
//! Where they do, each day's highest id passes that of the day before, and the ids between the two are mostly active
//! on that day: they are its sign-ups. The first day's sign-ups are then the dense run at the top of its bitmap, and
//! everyone below is an existing user. A wrong answer would hide real new users, so any doubt gives no answer.

/// How many days are looked at.
pub const MOST_DAYS: usize = 28;
const FEWEST_DAYS_WITH_SIGN_UPS: usize = 3;
/// Among random ids, a new highest one turns up only a handful of times, so fewer sign-ups than this prove nothing.
const FEWEST_SIGN_UPS: u64 = 12;
/// The least share of the ids given out on a day that are active on it.
const LEAST_DENSITY: f64 = 0.4;
/// If fewer users than this are below the first sign-up, they are taken to be the staff of a new product.
const FEWEST_EXISTING: u64 = 30;
/// Existing users who first come late are scattered among those who came earlier. If more than this many are
/// neighbours, they are sign-ups whose ids come from a second counter.
const LONGEST_LATE_RUN: u32 = 32;

/// A user who was active on any of the days.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct User {
    pub shard: u64,
    pub bit: u64,
    /// The index of the first day on which the user was active.
    pub first_day: usize,
}

/// Gathers the evidence in constant memory. It must be shown the users from the highest id down.
pub struct IdOrder {
    /// For each day, the ids above the highest of all earlier days, up to its own highest.
    sign_ups: Vec<SignUps>,
    /// The day whose stretch of ids is being passed.
    day: usize,
    previous: Option<User>,
    /// Present once the first day's highest id has been reached.
    first_day: Option<FirstDay>,
    late_run: u32,
    is_ruled_out: bool,
}

#[derive(Debug, Clone, Copy, Default)]
struct SignUps {
    ids: u64,
    active: u64,
}

/// The search for the low end of the first day's dense run. `score` is the log-likelihood ratio of the ids so far being
/// as dense as later sign-ups, against being half as dense. The run ends where that score peaks.
struct FirstDay {
    density: f64,
    score: f64,
    best_score: f64,
    first_sign_up: User,
    users_below: u64,
}

impl FirstDay {
    fn see(&mut self, user: User, unseen_ids: u64) {
        let (if_active, if_absent) = (2f64.ln(), ((1.0 - self.density) / (1.0 - self.density / 2.0)).ln());
        self.score += unseen_ids as f64 * if_absent + if user.first_day == 0 { if_active } else { if_absent };
        self.users_below += 1;
        if self.score > self.best_score {
            (self.best_score, self.first_sign_up, self.users_below) = (self.score, user, 0);
        }
    }
}

impl IdOrder {
    pub fn over(days: usize) -> Self {
        let sign_ups = vec![SignUps::default(); days];
        Self { sign_ups, day: days, previous: None, first_day: None, late_run: 0, is_ruled_out: false }
    }

    /// Whether more users can no longer change the answer.
    pub fn is_ruled_out(&self) -> bool {
        self.is_ruled_out
    }

    pub fn see(&mut self, user: User) {
        let unseen_ids = match self.previous.replace(user) {
            Some(previous) if previous.shard == user.shard => previous.bit - user.bit - 1,
            // The size of a shard is unknown, so it is taken to end at its highest user.
            Some(previous) => previous.bit,
            None => 0,
        };
        if let Some(first_day) = &mut self.first_day {
            first_day.see(user, unseen_ids);
            let is_late = 2 * user.first_day >= self.sign_ups.len();
            self.late_run = if is_late { self.late_run + 1 } else { 0 };
            self.is_ruled_out |= self.late_run > LONGEST_LATE_RUN;
            return;
        }
        if let Some(sign_ups) = self.sign_ups.get_mut(self.day) {
            sign_ups.ids += unseen_ids;
        }
        self.day = self.day.min(user.first_day);
        if self.day > 0 {
            self.sign_ups[self.day].ids += 1;
            self.sign_ups[self.day].active += u64::from(user.first_day == self.day);
        } else if let Some(density) = self.density_of_sign_ups() {
            self.first_day =
                Some(FirstDay { density, score: 0.0, best_score: 0.0, first_sign_up: user, users_below: 0 });
        } else {
            self.is_ruled_out = true;
        }
    }

    /// The share of the ids given out on later days that were active at once. `None` unless ids count up.
    fn density_of_sign_ups(&self) -> Option<f64> {
        let days = self.sign_ups.iter().filter(|day| day.active > 0).count();
        let active: u64 = self.sign_ups.iter().map(|day| day.active).sum();
        let density = active as f64 / self.sign_ups.iter().map(|day| day.ids).sum::<u64>() as f64;
        let is_regular = days >= FEWEST_DAYS_WITH_SIGN_UPS && 2 * days >= self.sign_ups.len() - 1;
        // The cap lets the first day's run survive a missing id, even if no later day had one.
        (is_regular && active >= FEWEST_SIGN_UPS && density >= LEAST_DENSITY).then_some(density.min(0.99))
    }

    /// How many ids are given out on an average day.
    pub fn ids_a_day(&self) -> u64 {
        self.sign_ups.iter().map(|day| day.ids).sum::<u64>() / self.sign_ups.len().saturating_sub(1).max(1) as u64
    }

    /// The first user to sign up on the first day. `None` unless ids count up and there are existing users below.
    pub fn first_sign_up(&self) -> Option<User> {
        let first_day = self.first_day.as_ref().filter(|_| !self.is_ruled_out)?;
        (first_day.users_below >= FEWEST_EXISTING.max(self.ids_a_day())).then_some(first_day.first_sign_up)
    }
}
