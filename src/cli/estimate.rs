use std::num::NonZeroU64;

use super::output::Format;
use crate::model::Result;
use crate::onboard::estimate::{Estimate, parse_count};

/// Work out how much Redis memory daily bitmaps take, and how to shard them
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bitcohort estimate --users 50M\n  bitcohort estimate --users 1B --days 65 --shard-size 8M"
)]
pub struct Arguments {
    /// The highest user id, or the number of users if ids are mapped
    #[arg(long, value_name = "COUNT", value_parser = parse_count)]
    users: NonZeroU64,
    /// How many days of keys are kept
    #[arg(long, default_value_t = 90, value_parser = clap::value_parser!(u16).range(1..))]
    days: u16,
    /// Users to a key; one key a day when left out
    #[arg(long, value_name = "COUNT", value_parser = parse_count)]
    shard_size: Option<NonZeroU64>,
    /// How to print the estimate
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        self.format.print(&Estimate::new(self.users, self.days, self.shard_size), Estimate::to_string)
    }
}
