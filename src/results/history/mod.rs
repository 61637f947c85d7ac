//! History as the home of a job's records.

mod home;
mod layered;
mod output;
mod records;
mod site;
mod standing;

pub use self::home::HistoryHome;
pub use self::records::records_in;
pub use self::site::Site;
pub use self::standing::Intent;
