//! Checks whether a right answer is likely to be misread, and says so beside it. Each check is a few more counts, which
//! are taken in the same pass as the answer's own.

mod filters;
mod readings;

pub use self::filters::Subject;
pub use self::readings::{Asked, remark_on_rows_of_sum};
use super::bitmaps::{Bitmaps, Count};
use crate::model::{Measure, Value};

/// It is given the values of its remark's measures, and of the answer's row for each group.
type Wording = Box<dyn Fn(&[Value], &[Value]) -> Option<String>>;

#[derive(Default)]
pub struct Remarks(Vec<(Vec<Measure>, Wording)>);

impl Remarks {
    /// `wording` gives the warning, if the counts call for one.
    fn add<const COUNT: usize>(
        &mut self,
        measures: [Measure; COUNT],
        wording: impl Fn([Value; COUNT], &[Value]) -> Option<String> + 'static,
    ) {
        self.0.push((measures.into(), Box::new(move |own, rows| wording(own.try_into().ok()?, rows))));
    }

    /// A warning that needs no counts.
    fn say(&mut self, warning: Option<String>) {
        self.add([], move |[], _| warning.clone());
    }

    pub fn measures(&self) -> impl Iterator<Item = Measure> + Clone {
        self.0.iter().flat_map(|(measures, _)| measures).cloned()
    }

    /// `counts` are those of `measures`. `rows` has the count of each group, whose base or else whose users are its
    /// part of the subject.
    pub fn warn(&self, bitmaps: &mut Bitmaps, counts: &[Count], rows: &[Count]) {
        let (mut values, rows) = (counts.iter().map(|it| it.value), Vec::from_iter(rows.iter().map(|it| it.value)));
        for (measures, wording) in &self.0 {
            let own = Vec::from_iter(values.by_ref().take(measures.len()));
            wording(&own, &rows).into_iter().for_each(|warning| bitmaps.warn(warning));
        }
    }
}
