//! Whether a history is the one that this deployment of the job should write to. Nothing is read here.
//!
//! An empty folder looks the same whether it is new or a disk is not mounted, and two deployments of one job name
//! look the same to a folder. So the server and the history each hold the same random ids, and each holds a number
//! that shows when the other has gone back in time.

use crate::model::Day;
use crate::results::redis::HistoryLink;
use crate::store::history::Version;

/// What a command that writes means to do.
#[derive(Debug, Clone, Copy, Default)]
pub struct Intent {
    /// It is `history restore`, which gives the history to this server.
    pub restores: bool,
    pub accepts_change: bool,
}

/// What the summary server has of the job.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct ServerSide<'a> {
    pub link: Option<&'a HistoryLink>,
    /// Whether it is the home of the job's records.
    pub has_records: bool,
    /// The newest day that it remembers copying to a history of format 1.
    pub copied_through: Option<Day>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct HistorySide<'a> {
    pub id: Option<&'a str>,
    pub owner: Option<&'a str>,
    pub commands: u64,
    pub version: Option<Version>,
    pub newest_day: Option<Day>,
    pub contents: Contents,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Contents {
    #[default]
    Nothing,
    /// Bitmaps, from a first run that did not finish.
    Bitmaps,
    /// Format 1's copy of the records whose home was Redis.
    CopiedRecords,
    Records,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// The history does not hold the job's records yet. Any that Redis has are to move there.
    Starting,
    Current,
    /// The history is right, and the server has lost its latest writes.
    ServerWentBack,
    /// The history has the job's records, and the server knows nothing of the job.
    ServerIsEmpty,
    /// The server remembers a history, and this place is empty.
    HistoryIsEmpty,
    /// The server remembers a later state of this history.
    HistoryWentBack,
    /// `history restore` has given this history to another server.
    TakenOver,
    /// The server has records or a history of its own, which have nothing to do with this one.
    Foreign,
}

pub(super) fn standing(server: ServerSide, history: HistorySide) -> Standing {
    let Some(link) = server.link.filter(|link| link.version.is_some() || Some(&*link.id) == history.id) else {
        return without_link(server, history);
    };
    match history.contents {
        Contents::Nothing if link.version.is_some() => Standing::HistoryIsEmpty,
        // Format 1 has no id, so this is a backup from before the history was converted.
        _ if history.id.is_none() => Standing::HistoryWentBack,
        _ if history.id != Some(&link.id) => Standing::Foreign,
        _ if history.version < link.version => Standing::HistoryWentBack,
        Contents::Nothing | Contents::Bitmaps | Contents::CopiedRecords => Standing::Starting,
        Contents::Records if history.owner != Some(&link.owner) => Standing::TakenOver,
        Contents::Records if history.commands > link.commands || link.has_gone_back => Standing::ServerWentBack,
        Contents::Records => Standing::Current,
    }
}

fn without_link(server: ServerSide, history: HistorySide) -> Standing {
    match (history.contents, server.has_records) {
        (Contents::Nothing, _) if server.copied_through.is_some() => Standing::HistoryIsEmpty,
        (Contents::Records, true) => Standing::Foreign,
        (Contents::Records | Contents::CopiedRecords, false) => Standing::ServerIsEmpty,
        _ if history.newest_day < server.copied_through => Standing::HistoryWentBack,
        (Contents::Nothing | Contents::Bitmaps | Contents::CopiedRecords, _) => Standing::Starting,
    }
}

#[cfg(test)]
mod tests {
    use super::Standing::*;
    use super::*;

    #[test]
    fn each_side_notices_when_the_other_is_not_what_it_remembers() {
        let version = |generation| Some(Version { generation, commit: 1 });
        let link = HistoryLink {
            id: "a".into(),
            owner: "x".into(),
            commands: 5,
            version: version(5),
            has_gone_back: false,
            location: "".into(),
            source_key: Vec::new(),
        };
        let begun = HistoryLink { version: None, ..link.clone() };
        let retried = HistoryLink { commands: 7, has_gone_back: true, ..link.clone() };
        let linked = ServerSide { link: Some(&link), ..ServerSide::default() };
        let starting = ServerSide { link: Some(&begun), has_records: true, copied_through: None };
        let (new, own_records) = (ServerSide::default(), ServerSide { has_records: true, ..ServerSide::default() });
        let old_release = ServerSide { copied_through: Some(Day::MIN + 9), ..own_records };

        let (empty, newest_day) = (HistorySide::default(), Some(Day::MIN + 9));
        let (id, owner) = (Some("a"), Some("x"));
        let own = HistorySide { id, owner, commands: 5, version: version(5), newest_day, contents: Contents::Records };
        let format_1 = HistorySide { version: version(3), newest_day, contents: Contents::CopiedRecords, ..empty };
        for (case, server, history, expected) in [
            ("a new job", new, empty, Starting),
            ("history is turned on later", own_records, empty, Starting),
            ("an upgrade", old_release, format_1, Starting),
            ("an upgrade that was killed before its commit", starting, format_1, Starting),
            ("one that was killed after it", starting, own, Current),
            ("an ordinary night", linked, own, Current),
            ("a run died after its commit", linked, HistorySide { version: version(6), ..own }, Current),
            ("a run died before its commit", linked, HistorySide { commands: 4, ..own }, Current),
            (
                "an old snapshot of Redis",
                linked,
                HistorySide { commands: 6, version: version(6), ..own },
                ServerWentBack,
            ),
            (
                "the same, after a run that then failed",
                ServerSide { link: Some(&retried), ..linked },
                own,
                ServerWentBack,
            ),
            ("Redis restarted empty", new, own, ServerIsEmpty),
            ("the same before an upgrade", new, format_1, ServerIsEmpty),
            ("a pod with no volume", linked, empty, HistoryIsEmpty),
            ("the same before an upgrade", old_release, empty, HistoryIsEmpty),
            ("an old backup", linked, HistorySide { version: version(4), ..own }, HistoryWentBack),
            ("a backup in format 1", linked, format_1, HistoryWentBack),
            (
                "the same before an upgrade",
                old_release,
                HistorySide { newest_day: Some(Day::MIN), ..format_1 },
                HistoryWentBack,
            ),
            ("restored elsewhere", linked, HistorySide { owner: Some("y"), version: version(6), ..own }, TakenOver),
            ("staging with its own history", linked, HistorySide { id: Some("b"), ..own }, Foreign),
            ("staging without one", own_records, own, Foreign),
        ] {
            assert_eq!(standing(server, history), expected, "{case}");
        }
    }
}
