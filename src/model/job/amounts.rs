//! Amounts: a number for each user and day.

use super::{Family, Job, Template};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Amount {
    pub name: String,
    /// Empty for an amount that only imports bring to history.
    pub key: Vec<Template>,
    /// The most decimals that any of its stored numbers has. Sums are worked out in units of the last of them.
    pub decimals: u8,
}

impl Job {
    /// Returns the amount with exactly this name, which then has at least `decimals`. If the job has none, adds one
    /// that has no key templates.
    pub fn add_amount(&mut self, name: &str, decimals: u8) -> Family {
        let at = self.amounts.iter().position(|amount| amount.name == name).unwrap_or_else(|| {
            self.amounts.push(Amount { name: name.into(), key: Vec::new(), decimals });
            self.amounts.len() - 1
        });
        self.amounts[at].decimals = decimals.max(self.amounts[at].decimals);
        Family::Amount(at)
    }

    /// The decimals of the sums of an amount or a count.
    pub fn decimals_of(&self, quantity: Family) -> u8 {
        if let Family::Amount(at) = quantity { self.amounts[at].decimals } else { 0 }
    }
}
