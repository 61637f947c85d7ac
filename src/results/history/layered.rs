//! Records whose figures may be in either of two places. A command that moves records into history reads them this
//! way, and so does one that mends figures which history has lost.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::compute::StoredBlocks;
use crate::model::{BlockId, Day, Error, Result, Span, Status};
use crate::results::ledger::Ledger;
use crate::results::published::Published;
use crate::results::records::Records;
use crate::results::remembered::Remembered;
use crate::store::UserList;

const DAYS_A_READ: usize = 64;

pub(super) struct Layered {
    /// Gives everything but the figures.
    pub base: Arc<dyn Records>,
    /// A day's figures come from the first of these that has them.
    pub figures: Vec<Arc<dyn Records>>,
    /// Whether a day counts as processed if any of `figures` has it, and not only if `base` has.
    pub has_days_of_all: bool,
}

impl Layered {
    fn sources_of_days(&self) -> &[Arc<dyn Records>] {
        if self.has_days_of_all { &self.figures } else { std::slice::from_ref(&self.base) }
    }
}

impl Records for Layered {
    fn remembered(&self) -> Result<Remembered> {
        self.base.remembered()
    }

    fn ledger(&self) -> Result<Ledger> {
        self.base.ledger()
    }

    fn filed_days(&self) -> Result<Option<Span>> {
        let spans = self.sources_of_days().iter().map(|records| records.filed_days()).collect::<Result<Vec<_>>>()?;
        Ok(spans.into_iter().flatten().reduce(Span::hull))
    }

    fn statuses(&self, span: Span) -> Result<BTreeMap<Day, Status>> {
        let mut statuses = BTreeMap::new();
        for records in self.sources_of_days().iter().rev() {
            let mut own = records.statuses(span)?;
            // Redis keeps a stub of a day whose figures have left it. If they are lost, the day must be counted again.
            if self.has_days_of_all {
                for days in Vec::from_iter(own.keys().copied()).chunks(DAYS_A_READ) {
                    let lost = days.iter().zip(records.find_published(days)?).filter(|(_, found)| found.is_none());
                    lost.for_each(|(day, _)| _ = own.remove(day));
                }
            }
            statuses.extend(own);
        }
        Ok(statuses)
    }

    fn published(&self, days: &[Day]) -> Result<Vec<Published>> {
        Ok(self.find_published(days)?.into_iter().map(Option::unwrap_or_default).collect())
    }

    fn find_published(&self, days: &[Day]) -> Result<Vec<Option<Published>>> {
        let mut found = vec![None; days.len()];
        for records in &self.figures {
            let (places, days): (Vec<_>, Vec<Day>) =
                days.iter().enumerate().filter(|(at, _)| found[*at].is_none()).unzip();
            places.into_iter().zip(records.find_published(&days)?).for_each(|(at, published)| found[at] = published);
        }
        Ok(found)
    }

    fn find_lost_first_days(&self) -> Result<Option<Vec<BlockId>>> {
        self.base.find_lost_first_days()
    }

    fn first_days_lost(&self) -> Error {
        self.base.first_days_lost()
    }
}

impl StoredBlocks for Layered {
    fn list(&self) -> Result<BTreeMap<BlockId, usize>> {
        self.base.list()
    }

    fn read(&self, blocks: &[(BlockId, usize)]) -> Result<Vec<Vec<u8>>> {
        self.base.read(blocks)
    }
}

impl UserList for Layered {
    fn user_pages(&self, first: usize, visit: &mut dyn FnMut(&str) -> bool) -> Result<()> {
        self.base.user_pages(first, visit)
    }

    fn add_user_page(&self, page: usize, text: &str) -> Result<bool> {
        self.base.add_user_page(page, text)
    }

    fn users_lost(&self) -> Error {
        self.base.users_lost()
    }
}
