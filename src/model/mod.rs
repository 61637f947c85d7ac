//! Days, the job, sets, metrics and figures. Nothing here talks to a server.

mod calendar;
mod error;
mod figure;
mod filter;
pub mod first_days;
#[cfg(test)]
pub mod fuzzing;
mod input;
mod job;
mod metric;
mod set;
mod stop;
pub mod unions;
pub mod words;
mod zone;

pub use self::calendar::{A_DAY, DAY_SECONDS, Day, Span, Unit, When, list_days};
pub use self::error::{Error, Kind, Result, despite_changes, despite_newer_history, kind_of};
pub use self::figure::{Caveat, Exact, Figure, Spending, Status, Value};
pub use self::filter::{Filter, check_order};
pub use self::first_days::{BLOCK_BYTES, BlockId};
pub use self::input::{Family, Input, Property};
pub use self::job::{
    AsOf, Breakdown, Calendars, Cron, Cycle, Dimension, Endpoint, FieldType, HistorySettings, Ids, IdsBelow, Imported,
    Job, KeyEncoding, KeyPattern, Lifetime, Location, MAX_ID_BYTES, MAX_KEY_BITS, MAX_VALUES, Missing, Notify, OffPeak,
    Place, Placement, PresenceSettings, SHARD, Secret, Sensitivity, Service, Sharding, Shards, SourceSettings,
    Template, Timeline, Topic, USE_MAPPED_IDS, UserPattern, check_calendar_id, check_mapped_id, escape_glob, glob_of,
    quoted,
};
pub use self::metric::{
    Audience, Cohort, Label, MAX_REACH_DAYS, Measure, Metric, Offset, Period, Recipe, SETTINGS, Shown, Takes,
};
pub use self::set::{Days, Evidence, Moments, Name, Need, Order, Point, Set, Sum, Summand, Times, serialize_exact};
pub use self::stop::Stop;
pub use self::words::{
    byte_size, choose, choose_name, command, counted, grouped, grouped_decimal, list_some, shell_word, utc_time,
};
pub use self::zone::Zone;
