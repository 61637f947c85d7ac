//! The right to write, for a job that has no Redis to keep a lease in. It needs no conditional put.
//!
//! A writer puts an object of its own, and then lists the others. Of two that start together, at least one sees the
//! other and withdraws. A holder shows that it lives by rewriting a second object. Whoever finds that too old deletes
//! the first, which its holder never writes again, and so a holder that was only paused can tell that it has lost.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use object_store::ObjectMeta;

use super::History;
use super::objects::Objects;
use crate::model::{Error, Result};

const FOLDER: &str = "lease";
const HOLDER: &str = "holder";
const HEARTBEAT: &str = "heartbeat";
const RENEWALS_A_LIFETIME: u32 = 10;
/// Two writers that start together may both withdraw, so each tries a few times after a random pause.
const ATTEMPTS: u32 = 5;
const LONGEST_PAUSE_MS: u64 = 100;
/// S3 gives an object's time in whole seconds.
const CLOCK_STEP: TimeDelta = TimeDelta::seconds(1);

pub struct HistoryLease {
    objects: Arc<Objects>,
    token: String,
    /// Dropping it ends the heartbeat.
    beating: Sender<()>,
    heartbeat: std::thread::JoinHandle<()>,
}

fn object(token: &str, kind: &str) -> String {
    format!("{FOLDER}/{token}.{kind}")
}

/// A writer that has objects in the folder.
struct Rival {
    token: String,
    has_holder: bool,
    last_sign_of_life: DateTime<Utc>,
}

impl Rival {
    fn list(objects: &Objects) -> Result<Vec<Self>> {
        let mut rivals = BTreeMap::<String, Self>::new();
        for (name, ObjectMeta { last_modified: written, .. }) in objects.list_with_details(FOLDER)? {
            let Some((token, kind)) = name.split_once('.') else { continue };
            let unseen = Self { token: token.into(), has_holder: false, last_sign_of_life: written };
            let rival = rivals.entry(token.into()).or_insert(unseen);
            rival.has_holder |= kind == HOLDER;
            rival.last_sign_of_life = rival.last_sign_of_life.max(written);
        }
        Ok(rivals.into_values().collect())
    }

    fn is_alive(&self, now: DateTime<Utc>, lifetime: Duration) -> bool {
        self.has_holder && now <= self.last_sign_of_life + lifetime + CLOCK_STEP
    }
}

fn withdraw(objects: &Objects, token: &str) -> Result<()> {
    objects.delete([HOLDER, HEARTBEAT].map(|kind| object(token, kind)))
}

impl History {
    /// Returns `None` if another writer has the lease. `holder` describes this one to the others.
    pub fn try_lease(&self, holder: &[u8], lifetime: Duration) -> Result<Option<HistoryLease>> {
        let objects = &self.objects;
        for attempt in 0..ATTEMPTS {
            if attempt > 0 {
                std::thread::sleep(Duration::from_millis(fastrand::u64(..LONGEST_PAUSE_MS)));
            }
            let token = format!("{:032x}", fastrand::u128(..));
            objects.put(&object(&token, HOLDER), holder.into())?;
            let (own, rivals): (Vec<_>, Vec<_>) = Rival::list(objects)?.into_iter().partition(|it| it.token == token);
            // The store's own clock dates every object, so this machine's does not matter.
            let now = own.first().map(|own| own.last_sign_of_life);
            if now.is_some_and(|now| !rivals.iter().any(|rival| rival.is_alive(now, lifetime))) {
                rivals.iter().try_for_each(|dead| withdraw(objects, &dead.token))?;
                return Ok(Some(HistoryLease::renewed(objects.clone(), token, lifetime)));
            }
            withdraw(objects, &token)?;
        }
        Ok(None)
    }

    /// What the writer that has the lease said of itself.
    pub fn lease_holder(&self, lifetime: Duration) -> Result<Option<Vec<u8>>> {
        match Rival::list(&self.objects)?.into_iter().find(|rival| rival.is_alive(Utc::now(), lifetime)) {
            Some(rival) => self.objects.get(&object(&rival.token, HOLDER)),
            None => Ok(None),
        }
    }
}

impl HistoryLease {
    fn renewed(objects: Arc<Objects>, token: String, lifetime: Duration) -> Self {
        let (beating, ended) = channel();
        let (store, name) = (objects.clone(), object(&token, HEARTBEAT));
        let heartbeat = std::thread::spawn(move || {
            while ended.recv_timeout(lifetime / RENEWALS_A_LIFETIME) == Err(RecvTimeoutError::Timeout) {
                // A heartbeat that fails is no loss yet. `confirm` tells whether another writer has taken over.
                _ = store.put(&name, Vec::new());
            }
        });
        Self { objects, token, beating, heartbeat }
    }

    /// Succeeds only if this writer has had the lease without a break.
    pub fn confirm(&self) -> Result<()> {
        match self.objects.get(&object(&self.token, HOLDER))? {
            Some(_) => Ok(()),
            None => Err(Error::lease_held("this command was silent for so long that another writer took its lease")),
        }
    }

    pub fn release(self) -> Result<()> {
        drop(self.beating);
        _ = self.heartbeat.join();
        withdraw(&self.objects.unstoppable(), &self.token)
    }
}
