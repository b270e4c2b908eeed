//! The figures of a whole run.

use super::{
    catalog::{CORE, Runtime, Setting},
    measure::{RATE_UNIT, Sample},
};

/// The samples of one measure, on one runtime, in one setting.
pub struct Series {
    pub name: String,
    pub unit: String,
    pub runtime: Runtime,
    pub setting: Setting,
    /// In the order of the boots. There is at least one.
    pub samples: Vec<f64>,
}

impl Series {
    pub fn median(&self) -> f64 {
        let sorted = self.sorted();
        sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
    }

    /// The figure that counts. A host is slower in some spells than in others, and a median
    /// would depend on how many boots fell into them.
    pub fn best(&self) -> f64 {
        let sorted = self.sorted();
        if self.unit == RATE_UNIT { sorted[sorted.len() - 1] } else { sorted[0] }
    }

    /// How much worse the worst sample is than the best, as a share of the lower.
    pub fn spread(&self) -> f64 {
        let sorted = self.sorted();
        sorted[sorted.len() - 1] / sorted[0] - 1.0
    }

    fn sorted(&self) -> Vec<f64> {
        let mut sorted = self.samples.clone();
        sorted.sort_by(f64::total_cmp);
        sorted
    }
}

#[derive(Default)]
pub struct Results {
    pub series: Vec<Series>,
    /// The workloads of boots that failed.
    pub failed: Vec<&'static str>,
}

impl Results {
    pub fn add(
        &mut self,
        runtime: Runtime,
        setting: Setting,
        Sample { name, value, unit }: Sample,
    ) {
        match self.position(&name, runtime, setting) {
            Some(index) => self.series[index].samples.push(value),
            None => self.series.push(Series { name, unit, runtime, setting, samples: vec![value] }),
        }
    }

    pub fn get(&self, name: &str, runtime: Runtime, setting: Setting) -> Option<&Series> {
        Some(&self.series[self.position(name, runtime, setting)?])
    }

    fn position(&self, name: &str, runtime: Runtime, setting: Setting) -> Option<usize> {
        self.series.iter().position(|series| {
            (&*series.name, series.runtime, series.setting) == (name, runtime, setting)
        })
    }

    /// How many times better than `peer` Burrow is.
    pub fn advantage(&self, name: &str, peer: Runtime, setting: Setting) -> Option<f64> {
        let burrow = self.get(name, Runtime::Burrow, setting)?;
        let ratio = self.get(name, peer, setting)?.best() / burrow.best();
        Some(if burrow.unit == RATE_UNIT { ratio.recip() } else { ratio })
    }

    /// The geometric mean of the advantage over Go, if all of [`CORE`] were measured.
    pub fn mean_over_go(&self, setting: Setting) -> Option<f64> {
        geometric_mean(|name| self.advantage(name, Runtime::Go, setting))
    }

    /// The same, over whichever peer is faster at each workload.
    pub fn mean_over_better_peer(&self, setting: Setting) -> Option<f64> {
        geometric_mean(|name| self.advantage_over_better_peer(name, setting))
    }

    pub fn advantage_over_better_peer(&self, name: &str, setting: Setting) -> Option<f64> {
        let go = self.advantage(name, Runtime::Go, setting)?;
        if !Runtime::Tokio.runs(name) {
            return Some(go);
        }
        Some(go.min(self.advantage(name, Runtime::Tokio, setting)?))
    }
}

fn geometric_mean(ratio: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let product: f64 = CORE.into_iter().map(ratio).product::<Option<_>>()?;
    Some(product.powf(1.0 / CORE.len() as f64))
}
