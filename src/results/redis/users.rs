//! The list that gives users a lasting place when their ids cannot. It is only ever added to, a page at a
//! time, and each page goes in only if no other has since the writer last read. So it needs no lease, and
//! the parts of a run agree on it.

use super::RedisRecords;
use crate::model::{Error, Result};
use crate::results::stored_text::parsed;
use crate::store::{Guard, Transaction, USER_PAGE_BYTES, UserList, Write};

pub(super) const USERS: &str = "users";
const PAGES: &str = "pages";
const PAGES_A_READ: usize = 64;

impl RedisRecords {
    pub fn user_page_count(&self) -> Result<usize> {
        Ok(parsed(&self.key(USERS), PAGES, self.hash(USERS)?.get(PAGES))?.unwrap_or(0))
    }

    pub fn user_page_key(&self, page: usize) -> String {
        self.key(format_args!("{USERS}:{page}"))
    }

    /// Going on would give users each other's first days.
    fn page_lost(&self, page: Option<usize>) -> Error {
        let (list, first_days) = (self.key(USERS), self.key(super::blocks::DIRECTORY));
        let key = page.map_or_else(|| list.clone(), |page| self.user_page_key(page));
        Error::invalid(format!(
            "{key:?}, which says whose first days are whose, was evicted, deleted or damaged, or the job has read \
             sharded daily keys before. Restore it, or delete {list:?} and {first_days:?} and run once with \
             --accept-change; users seen only in expired keys will then count as new when they return"
        ))
    }
}

impl UserList for RedisRecords {
    fn user_pages(&self, first: usize, visit: &mut dyn FnMut(&str) -> bool) -> Result<()> {
        let count = self.user_page_count()?;
        if count < first {
            return Err(self.users_lost());
        }
        for start in (first..count).step_by(PAGES_A_READ) {
            let pages = (start..count).take(PAGES_A_READ);
            let keys: Vec<_> = pages.clone().map(|page| (self.user_page_key(page), USER_PAGE_BYTES)).collect();
            for (page, bytes) in pages.zip(self.store.values(&keys)?) {
                if !bytes.and_then(|bytes| String::from_utf8(bytes).ok()).is_some_and(|text| visit(&text)) {
                    return Err(self.page_lost(Some(page)));
                }
            }
        }
        Ok(())
    }

    fn add_user_page(&self, page: usize, text: &str) -> Result<bool> {
        let guard = Guard { key: self.key(USERS), field: PAGES.into(), value: (page > 0).then(|| page.to_string()) };
        let writes = vec![
            Write::SetValue(self.user_page_key(page), text.into()),
            Write::set_field(self.key(USERS), PAGES, page + 1),
        ];
        self.store.apply(&[Transaction { guards: vec![guard], writes }])
    }

    fn users_lost(&self) -> Error {
        self.page_lost(None)
    }
}
