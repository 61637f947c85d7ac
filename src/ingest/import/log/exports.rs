//! What is known of the common analytics exports, whose columns a guess would get wrong.

use super::columns::Column;

/// The names of columns are spelled as `plain_name` gives them. Those of `users` keep their dots, since a row far down
/// a file of JSON may be the first to have one.
#[derive(Debug, PartialEq, Eq)]
pub struct Export {
    pub name: &'static str,
    /// A log is this export if it has a column from each group.
    marks: &'static [&'static [&'static str]],
    /// These are read as with `--user A,B`, so the signed-in id comes first.
    pub users: &'static [&'static str],
    /// The time is in the first of these that the log has.
    pub times: &'static [&'static str],
}

const MIXPANEL: &str = "Mixpanel";

/// In all of these, a time with no offset is in UTC.
const EXPORTS: [Export; 9] = [
    Export {
        name: MIXPANEL,
        marks: &[&["event"], &["propertiesdistinctid"], &["propertiestime"]],
        users: &["properties.$user_id", "properties.distinct_id", "properties.$device_id"],
        times: &["propertiestime"],
    },
    Export {
        name: MIXPANEL,
        marks: &[&["distinctid"], &["time"], &["insertid", "mpinsertid", "mpprocessingtimems"]],
        users: &["user_id", "distinct_id", "device_id"],
        times: &["time"],
    },
    Export {
        name: "Amplitude",
        marks: &[&["amplitudeid"], &["eventtime"]],
        users: &["user_id", "amplitude_id", "device_id"],
        times: &["eventtime"],
    },
    Export {
        name: "GA4",
        marks: &[&["userpseudoid"], &["eventtimestamp", "eventdate"]],
        users: &["user_id", "user_pseudo_id"],
        times: &["eventtimestamp", "eventdate"],
    },
    Export {
        name: "PostHog",
        marks: &[&["distinctid"], &["personid"], &["timestamp"]],
        // An event that was sent with no person profile has the nil UUID as its person.
        users: &["person_id", "distinct_id"],
        times: &["timestamp"],
    },
    Export {
        name: "PostHog",
        marks: &[&["distinctid"], &["uuid"], &["event"], &["timestamp"]],
        users: &["distinct_id"],
        times: &["timestamp"],
    },
    Export {
        name: "Segment",
        marks: &[&["anonymousid"], &["timestamp"], &["receivedat", "messageid", "originaltimestamp"]],
        users: &["userId", "anonymousId"],
        times: &["timestamp"],
    },
    Export {
        name: "Snowplow",
        marks: &[&["domainuserid", "networkuserid"], &["collectortstamp", "derivedtstamp"]],
        users: &["user_id", "domain_userid"],
        times: &["derivedtstamp", "collectortstamp"],
    },
    Export {
        name: "a web server",
        marks: &[&["remoteaddr"], &["remoteident"], &["timelocal"]],
        users: &["remote_addr"],
        times: &["timelocal"],
    },
];

impl Export {
    /// Mixpanel projects from before 2023 count their epochs in the project's zone. The other exports never do.
    pub fn may_have_local_epochs(&self) -> bool {
        self.name == MIXPANEL
    }

    pub fn of(columns: &[Column]) -> Option<&'static Self> {
        let has = |names: &&[&str]| columns.iter().any(|column| names.contains(&column.plain.as_str()));
        EXPORTS.iter().find(|export| export.marks.iter().all(has))
    }
}

/// Snowplow's enriched events are tab-separated, with no header.
pub const SNOWPLOW_WIDTH: usize = 131;
pub const SNOWPLOW_COLLECTOR_TIME: usize = 3;
pub const SNOWPLOW_COLUMNS: [(usize, &str); 16] = [
    (0, "app_id"),
    (1, "platform"),
    (SNOWPLOW_COLLECTOR_TIME, "collector_tstamp"),
    (4, "dvce_created_tstamp"),
    (5, "event"),
    (12, "user_id"),
    (15, "domain_userid"),
    (17, "network_userid"),
    (18, "geo_country"),
    (19, "geo_region"),
    (20, "geo_city"),
    (123, "domain_sessionid"),
    (124, "derived_tstamp"),
    (125, "event_vendor"),
    (126, "event_name"),
    (130, "true_tstamp"),
];
