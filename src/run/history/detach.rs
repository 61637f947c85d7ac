//! Makes Redis the home of a job's records again, so that the job can do without its history.

use crate::model::{Error, Result};
use crate::results::Site;
use crate::run::lease::with_lease;
use crate::run::request::Context;

/// It only reads the history, which is left as it was.
pub fn detach(context: Context) -> Result<()> {
    if !context.job().has_keys() {
        return Err(Error::invalid("a job without source.key has nothing but its history"));
    }
    with_lease(context, "history detach", |lock| {
        let site = Site::inspect(context.deployment, context.request.intent())?;
        if !site.is_current() {
            return Err(Error::invalid("the history does not hold the job's newest records: run the job once first"));
        }
        let lease = lock.in_redis().ok_or_else(|| Error::bug("a job with keys has no lease in Redis"))?;
        lease.redis().take_back_records(lease, &*site.records)
    })
}
