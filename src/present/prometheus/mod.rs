//! Job health in Prometheus's text format, for the textfile and the feed's `/metrics`.

mod health;
mod textfile;

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;

pub use self::health::{Health, READABLE};
pub use self::textfile::update as update_textfile;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// Prometheus keeps the label `job` for itself.
pub const JOB_LABEL: &str = "job_name";
pub const UNUSUAL: Gauge = gauge(
    "bitcohort_figure_unusual",
    "1 if the headline figure left its usual range on the newest day that can be judged.",
);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gauge {
    pub name: &'static str,
    /// One line.
    pub help: &'static str,
}

pub const fn gauge(name: &'static str, help: &'static str) -> Gauge {
    Gauge { name, help }
}

/// Takes samples in any order, and prints those of each gauge together, as the format requires.
#[derive(Debug, Default)]
pub struct Exposition {
    samples: BTreeMap<Gauge, Vec<String>>,
}

impl Exposition {
    pub fn add(&mut self, gauge: Gauge, labels: &[(&str, &str)], value: f64) {
        let mut labels = labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escape(text)));
        self.samples.entry(gauge).or_default().push(format!("{}{{{}}} {value}", gauge.name, labels.join(",")));
    }

    pub fn add_health(&mut self, health: &Health) {
        for (gauge, value) in &health.values {
            self.add(*gauge, &[(JOB_LABEL, &health.job)], *value);
        }
    }
}

impl fmt::Display for Exposition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (Gauge { name, help }, samples) in &self.samples {
            writeln!(f, "# HELP {name} {help}\n# TYPE {name} gauge\n{}", samples.join("\n"))?;
        }
        Ok(())
    }
}

fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_grouped_by_gauge_and_labels_stay_text() {
        let [a, b] = ["a", "b"].map(|name| Gauge { name, help: "Help." });
        let mut exposition = Exposition::default();
        exposition.add(a, &[("x", "1")], 1_736_216_400.5);
        exposition.add(b, &[("x", "\"} 9\n\\"), ("y", "é")], 0.0);
        exposition.add(a, &[("x", "2")], 3.0);
        let expected = r#"# HELP a Help.
# TYPE a gauge
a{x="1"} 1736216400.5
a{x="2"} 3
# HELP b Help.
# TYPE b gauge
b{x="\"} 9\n\\",y="é"} 0
"#;
        assert_eq!(exposition.to_string(), expected);
    }
}
