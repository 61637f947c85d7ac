//! Tests of what plans cost. The whole-program tests check that their counts are right.

use super::*;
use crate::model::{Days, Family, Name, Point};

const DAYS: i32 = 60;

/// How many bitmaps a plan loads, builds and counts, for these sets on each of thirty dates.
fn cost(sets: &[Set]) -> [usize; 3] {
    let text = "name = 'a'\nsince = 2025-01-01\nsource.key = '{date}'\nsegments = { a = 'a', b = 'b' }";
    let job = Job::parse(text, "".as_ref()).unwrap();
    let days = Span::new(job.since, job.since + DAYS - 1);
    let segments = [0, 1].map(|at| job.input(Family::Segment(at), job.since));
    let mut planner = Planner::new(&job, days.days().map(Input::activity).chain(segments).collect(), Vec::new());
    for date in Span::ending(days.last, 30).days() {
        sets.iter().for_each(|set| _ = planner.count(set, date));
    }
    let steps = planner.finish().program.steps;
    let how_many = |test: fn(&Step) -> bool| steps.iter().filter(|step| test(step)).count();
    [
        how_many(|step| matches!(step, Step::Input { .. })),
        how_many(|step| matches!(step, Step::Combine { .. })),
        how_many(|step| matches!(step, Step::Count { .. }))
            + 4 * how_many(|step| matches!(step, Step::CountFour { .. })),
    ]
}

#[test]
fn equal_work_is_shared_and_only_what_is_named_is_loaded() {
    let over = |first, last| Set::ACTIVE.over(Days { first, last }, Times::ANY);
    let offsets = |first, last| over(Point::Offset(first), Point::Offset(last));
    let segment = |at| Set::Name(Name::Undated(Family::Segment(at)));
    let month = offsets(-29, 0);
    let [_, month_builds, _] = cost(std::slice::from_ref(&month));
    assert!(month_builds <= 4 * 30, "{month_builds}");
    let end = Point::Date("2025-03-01".parse().unwrap());
    for (sets, expected) in [
        (vec![Set::ACTIVE], [30, 0, 30]),
        (vec![Set::ACTIVE, Set::ACTIVE.and(Set::ACTIVE)], [30, 0, 30]),
        (vec![offsets(-7, -7).and(Set::ACTIVE)], [37, 0, 30]),
        (vec![month.within(Some(&segment(0))), month.within(Some(&segment(1)))], [61, month_builds, 60]),
        (vec![over(Point::Offset(0), end)], [30, 57, 30]),
        (vec![offsets(DAYS, 2 * DAYS)], [0, 0, 0]),
    ] {
        assert_eq!(cost(&sets), expected, "{sets:?}");
    }
}
