//! The counts that `drivers` judges.

/// Some users of one level, and how many of them are in the target.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub users: u64,
    pub in_target: u64,
}

/// The users who reached one threshold of an action.
#[derive(Debug, Clone)]
pub struct Split {
    pub threshold: f64,
    /// Indexed by the number of days active.
    pub levels: Vec<Tally>,
}

impl Tally {
    pub fn total(levels: &[Self]) -> Self {
        Self {
            users: levels.iter().map(|level| level.users).sum(),
            in_target: levels.iter().map(|level| level.in_target).sum(),
        }
    }

    pub fn rate(self) -> Option<f64> {
        (self.users > 0).then(|| self.in_target as f64 / self.users as f64)
    }

    /// Keys may change between two plans, so a part can come out larger than its whole.
    pub fn without(self, part: Self) -> Self {
        Self { users: self.users.saturating_sub(part.users), in_target: self.in_target.saturating_sub(part.in_target) }
    }
}
