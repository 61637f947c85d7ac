use super::asking::{Asked, prepare_list};
use crate::ask::query::{Query, Scope};
use crate::ask::{Bitmaps, Grouping};
use crate::model::Result;
use crate::present::report::{self, AnswerFormat};

const AFTER_HELP: &str = "\
Sets:
  active, new, seen, an event, a segment, country=DE,AT, shard=7
  A and B, A and not B, A or B, (A)
  A[7]  7 days later    A[-29..0]  on any of those days    A[7..]  on or after    A[-27..0] >= 20
  A[2025-01-01..0]  from that day to each row's date    A[2025-01-01..2025-01-31]  on any of those days
  first(A)  for the first time    revenue[-29..0] >= 100    count(invite)[0..6] >= 3

Examples:
  bitcohort query job.toml 'active[7]' --of new --where 'country=BR and platform=android'
  bitcohort query job.toml 'cart and not purchase[0..2]' --from 2025-01-01 --total --ids
  bitcohort query job.toml 'active[-29..0]' --by country
  bitcohort query job.toml new --from 2025-01-01 --total --sum 'revenue[0..27]' --by arm --against control";

/// Count any set of users, on any day
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(flatten)]
    asked: Asked,
    /// The users to count, such as 'active[7]'
    set: String,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    grouping: Grouping,
    #[command(flatten)]
    ids: IdFlags,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: AnswerFormat,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let query = Query { set: self.set, scope: self.scope, grouping: self.grouping };
        if !self.ids.ids {
            let answer = self.asked.answer(query.texts(), query.days(), |bitmaps| query.answer(bitmaps))?;
            return self.format.write_query(report::stdout(), &answer);
        }
        self.asked.with_bitmaps(query.texts(), query.days(), |bitmaps| self.ids.print(&query, bitmaps, self.format))
    }
}

/// Whether to print the users of a row in place of the rows.
#[derive(Clone, Copy, clap::Args)]
pub struct IdFlags {
    /// Print the users of the one row, an id a line
    #[arg(long)]
    pub ids: bool,
    /// List the users of a partial row too
    #[arg(long)]
    pub force: bool,
}

impl IdFlags {
    pub fn print(self, query: &Query, bitmaps: &mut Bitmaps, format: AnswerFormat) -> Result<()> {
        if !self.ids {
            return format.write_query(report::stdout(), &query.answer(bitmaps)?);
        }
        let namer = &mut prepare_list(bitmaps)?;
        report::print_once(bitmaps, |bitmaps, out| {
            format.write_ids(out, |emit| query.list(bitmaps, self.force, namer, emit))
        })
    }
}
