//! Fits a steady or growing level, plus an exponential decay, to daily counts by weighted least squares.

/// A constant, a slope, a curve upward, and the decay. None may be negative.
pub const TERMS: usize = 4;
const DECAY: usize = 3;
/// Beyond the chance in any count, real traffic varies from day to day by about this share.
const DAILY_VARIATION: f64 = 0.1;

pub struct Point {
    count: f64,
    /// One over the variance that is expected of a count of its size.
    weight: f64,
}

impl Point {
    pub fn weighted(counts: &[f64]) -> Vec<Self> {
        let points = counts.iter().enumerate().map(|(day, &count)| {
            let around = &counts[day.saturating_sub(7)..counts.len().min(day + 8)];
            let level = (around.iter().sum::<f64>() / around.len() as f64).max(1.0);
            Self { count, weight: 1.0 / (level + (DAILY_VARIATION * level).powi(2)) }
        });
        points.collect()
    }
}

pub struct Fit {
    pub squared_error: f64,
    /// The decay's part of the last day's count.
    pub last_decaying: f64,
}

impl Fit {
    /// The decay falls by a factor of e in `decay_days`. With `None`, there is no decay.
    pub fn of(points: &[Point], decay_days: Option<f64>) -> Self {
        let terms_on = |day: usize| {
            let progress = day as f64 / points.len() as f64;
            [1.0, progress, progress * progress, decay_days.map_or(0.0, |days| decay(day, days))]
        };
        let (mut equations, mut error_of_nothing) = (NormalEquations::default(), 0.0);
        for (day, Point { count, weight }) in points.iter().enumerate() {
            equations.add(terms_on(day), *count, *weight);
            error_of_nothing += weight * count * count;
        }
        // The best fit with no negative term is the unconstrained fit of some subset of the terms.
        let solutions = (1..1 << TERMS).filter_map(|subset| equations.solve(|term| subset >> term & 1 == 1));
        let fits = solutions.filter(|sizes| sizes.iter().all(|size| *size >= 0.0)).map(|sizes| Self {
            squared_error: error_of_nothing - sizes.iter().zip(equations.right).map(|(a, b)| a * b).sum::<f64>(),
            last_decaying: sizes[DECAY] * terms_on(points.len() - 1)[DECAY],
        });
        let best = fits.min_by(|a, b| a.squared_error.total_cmp(&b.squared_error));
        best.unwrap_or(Self { squared_error: error_of_nothing, last_decaying: 0.0 })
    }
}

/// How exactly `Fit::last_decaying` is known beside a steady level. `noise` is the squared error of a typical point.
pub fn standard_error_of_last_decaying(points: &[Point], decay_days: f64, noise: f64) -> f64 {
    let weighted_sum = |power| -> f64 {
        points.iter().enumerate().map(|(day, point)| point.weight * decay(day, decay_days).powi(power)).sum()
    };
    let spread = weighted_sum(2) - weighted_sum(1).powi(2) / weighted_sum(0);
    (noise / spread).sqrt() * decay(points.len() - 1, decay_days)
}

fn decay(day: usize, decay_days: f64) -> f64 {
    (-(day as f64) / decay_days).exp()
}

#[derive(Clone, Copy, Default)]
struct NormalEquations {
    left: [[f64; TERMS]; TERMS],
    right: [f64; TERMS],
}

impl NormalEquations {
    fn add(&mut self, terms: [f64; TERMS], count: f64, weight: f64) {
        for row in 0..TERMS {
            self.right[row] += weight * terms[row] * count;
            for column in 0..TERMS {
                self.left[row][column] += weight * terms[row] * terms[column];
            }
        }
    }

    /// Gauss-Jordan elimination, with the unused terms held at zero. `None` if the others cannot be told apart.
    fn solve(mut self, is_used: impl Fn(usize) -> bool) -> Option<[f64; TERMS]> {
        for pivot in (0..TERMS).filter(|term| is_used(*term)) {
            let (pivot_row, pivot_right) = (self.left[pivot], self.right[pivot]);
            if pivot_row[pivot] <= 0.0 {
                return None;
            }
            for row in (0..TERMS).filter(|row| *row != pivot) {
                let factor = self.left[row][pivot] / pivot_row[pivot];
                self.right[row] -= factor * pivot_right;
                for (cell, pivot_cell) in self.left[row].iter_mut().zip(pivot_row) {
                    *cell -= factor * pivot_cell;
                }
            }
        }
        Some(std::array::from_fn(|term| if is_used(term) { self.right[term] / self.left[term][term] } else { 0.0 }))
    }
}
