//! A series' growth and weekdays, estimated so that odd days and shifts do not bend them.

/// A normal distribution's standard deviation, in median absolute deviations.
const DEVIATIONS: f64 = 1.4826;
/// A value further than this many standard deviations from the median is left out of a mean.
const ODD: f64 = 3.0;
const ROUNDS: usize = 3;

pub struct Rhythm {
    growth_a_day: f64,
    weekdays: [f64; 7],
    /// A first guess at a day's standard deviation.
    pub noise: f64,
}

impl Rhythm {
    /// `days` is whole weeks. `None` if no two of them are a week apart.
    pub fn of(days: &[Option<f64>], least_noise: f64) -> Option<Self> {
        let steps: Vec<_> = days.iter().zip(days.get(7..)?).filter_map(|(old, new)| Some((*new)? - (*old)?)).collect();
        let middle = median(steps.clone())?;
        let spread = DEVIATIONS * median(steps.iter().map(|step| (step - middle).abs()).collect())?;
        let noise = least_noise.max(spread / 2f64.sqrt());
        let mut rhythm = Self { growth_a_day: centre(steps, noise * 2f64.sqrt())? / 7.0, weekdays: [0.0; 7], noise };
        // Each week has a level of its own, so that a shift spoils at most a part of one.
        let mut weeks = vec![0.0; days.len() / 7];
        for _ in 0..ROUNDS {
            for weekday in 0..7 {
                let left = |at: usize| Some(days[at]? - rhythm.on(at) - weeks[at / 7]);
                let left = (weekday..days.len()).step_by(7).filter_map(left).collect();
                rhythm.weekdays[weekday] += centre(left, noise).unwrap_or(0.0);
            }
            for (week, level) in weeks.iter_mut().enumerate() {
                let left = (7 * week..7 * week + 7).filter_map(|at| Some(days[at]? - rhythm.on(at)));
                *level = centre(left.collect(), noise).unwrap_or(0.0);
            }
        }
        Some(rhythm)
    }

    pub fn on(&self, day: usize) -> f64 {
        self.growth_a_day * day as f64 + self.weekdays[day % 7]
    }
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}

/// The mean of the values that are not odd.
fn centre(values: Vec<f64>, noise: f64) -> Option<f64> {
    let middle = median(values.clone())?;
    let near = values.iter().filter(|value| (*value - middle).abs() <= ODD * noise);
    let (sum, count) = near.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    Some(if count > 0.0 { sum / count } else { middle })
}
