//! Tests of what plans cost. The whole-program tests check that their counts are right.

use super::*;
use crate::model::{Days, Family, Name, Point};

const DAYS: i32 = 60;

/// The program that counts these sets on each of thirty dates.
fn program(sets: &[Set]) -> Program {
    let text = "name = 'a'\nsince = 2025-01-01\nsource.key = '{date}'\nsegments = { a = 'a', b = 'b' }";
    let job = Job::parse(text, "".as_ref()).unwrap();
    let days = Span::new(job.since, job.since + DAYS - 1);
    let segments = [0, 1].map(|at| job.input(Family::Segment(at), job.since));
    let mut planner = Planner::new(&job, days.days().map(Input::activity).chain(segments).collect(), Vec::new());
    for date in Span::ending(days.last, 30).days() {
        sets.iter().for_each(|set| _ = planner.count(set, date));
    }
    planner.finish().program
}

/// How many bitmaps it loads, builds and counts.
fn cost(sets: &[Set]) -> [usize; 3] {
    let steps = program(sets).steps;
    let how_many = |test: fn(&Step) -> bool| steps.iter().filter(|step| test(step)).count();
    [
        how_many(|step| matches!(step, Step::Input { .. })),
        how_many(|step| matches!(step, Step::Combine { .. })),
        how_many(|step| matches!(step, Step::Count { .. } | Step::CountUnion { .. }))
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
    // A month's last union is only counted. It is built for each date if segments are counted within it.
    let built_months = month_builds + 30;
    assert!(built_months <= 4 * 30, "{built_months}");
    let end = Point::Date("2025-03-01".parse().unwrap());
    for (sets, expected) in [
        (vec![Set::ACTIVE], [30, 0, 30]),
        (vec![Set::ACTIVE, Set::ACTIVE.and(Set::ACTIVE)], [30, 0, 30]),
        (vec![offsets(-7, -7).and(Set::ACTIVE)], [37, 0, 30]),
        (vec![month.within(Some(&segment(0))), month.within(Some(&segment(1)))], [61, built_months, 60]),
        (vec![over(Point::Offset(0), end)], [30, 28, 30]),
        (vec![offsets(DAYS, 2 * DAYS)], [0, 0, 0]),
    ] {
        assert_eq!(cost(&sets), expected, "{sets:?}");
    }
}

#[test]
fn a_chain_of_unions_takes_a_few_registers_however_long_it_is() {
    let (start, end) = (Point::Date("2025-01-01".parse().unwrap()), Point::Date("2025-03-01".parse().unwrap()));
    for (first, last) in [(start, Point::Offset(0)), (Point::Offset(0), end)] {
        let registers = program(&[Set::ACTIVE.over(Days { first, last }, Times::ANY)]).registers;
        assert!(registers <= 6, "{registers} from {first:?} to {last:?}");
    }
}
