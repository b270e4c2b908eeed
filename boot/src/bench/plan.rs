//! The options of `burrow bench`, and the boots that they ask for.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use super::catalog::{AT_MANY_CORES, Method, Runtime, Setting, Size, WORKLOADS, Workload};
use crate::{parse::parse_cores, qemu::Accelerator, status::bail_usage};

#[derive(Parser)]
pub struct Options {
    /// Run only the workloads whose names begin with one of these
    #[arg(value_delimiter = ',')]
    filter: Vec<String>,
    /// Core counts [default: 2]
    #[arg(long, alias = "cpus", value_name = "N,..", value_delimiter = ',', value_parser = parse_cores)]
    cores: Vec<usize>,
    /// Multiples of the usual size [default: 1]
    #[arg(long, value_name = "SIZE,..", value_delimiter = ',')]
    sizes: Vec<Size>,
    /// What to measure [default: all]
    #[arg(long, value_name = "RUNTIME,..", value_delimiter = ',')]
    runtimes: Vec<Runtime>,
    /// Run on 1 and 2 cores, at every size
    #[arg(long, conflicts_with_all = ["cores", "sizes"])]
    full: bool,
    /// Boots for each figure
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..=1000))]
    repeats: u32,
    /// Also write the results as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// How QEMU runs the guests [default: kvm where it works, else tcg]
    #[arg(long)]
    pub accel: Option<Accelerator>,
    /// An unpacked Linux kernel package for the peers [default: Debian's cloud kernel, from apt]
    #[arg(long, value_name = "DIR")]
    pub linux: Option<PathBuf>,
}

/// One boot of one guest.
#[derive(Clone, PartialEq)]
pub struct Boot {
    pub runtime: Runtime,
    pub setting: Setting,
    pub method: Method,
    pub workloads: Vec<&'static str>,
}

impl Options {
    /// Every boot, in order. The runtimes take turns, so that a noisy host hurts them alike.
    pub fn plan(&self) -> Result<Vec<Boot>> {
        let workloads = self.workloads()?;
        let (cores, sizes) = if self.full {
            (&[1, 2][..], Size::value_variants())
        } else {
            (or_default(&self.cores, &[2]), or_default(&self.sizes, &[Size::Usual]))
        };
        let runtimes = or_default(&self.runtimes, Runtime::value_variants());
        // A workload of fixed size goes with just one of the sizes.
        let anchor = if sizes.contains(&Size::Usual) { Size::Usual } else { sizes[0] };

        let mut round = Vec::new();
        for &cores in cores {
            for &size in sizes {
                for workload in
                    workloads.iter().filter(|workload| workload.scales || size == anchor)
                {
                    for &runtime in
                        workload.runtimes.iter().filter(|runtime| runtimes.contains(runtime))
                    {
                        let cores = if runtime == Runtime::Icount { 1 } else { cores };
                        add(&mut round, runtime, Setting { cores, size }, workload);
                    }
                }
            }
        }

        // The whole default run also takes the figures that the targets on scaling need.
        let is_default =
            self.filter.is_empty() && self.cores.is_empty() && self.sizes.is_empty() && !self.full;
        if is_default && runtimes.contains(&Runtime::Burrow) {
            for workload in workloads {
                if workload.name == "cpu" {
                    add(&mut round, Runtime::Burrow, Setting::ONE_CORE, workload);
                }
                if workload.scales {
                    add(&mut round, Runtime::Burrow, Setting::TENFOLD, workload);
                }
                if AT_MANY_CORES.contains(&workload.name) {
                    add(&mut round, Runtime::Icount, Setting::USUAL, workload);
                    add(&mut round, Runtime::Icount, Setting::MANY_CORES, workload);
                }
            }
        }
        // A count of instructions is the same every time, and `million` only has to finish.
        let once = Vec::from_iter(round.extract_if(.., |boot| {
            boot.runtime == Runtime::Icount || boot.method == Method::Million
        }));

        let boots: Vec<_> = (0..self.repeats).flat_map(|_| round.clone()).chain(once).collect();
        if boots.is_empty() {
            bail_usage!("none of these workloads runs on these runtimes");
        }
        Ok(boots)
    }

    fn workloads(&self) -> Result<Vec<&'static Workload>> {
        let matches = |workload: &Workload, prefix: &String| {
            workload.name.starts_with(&prefix.to_lowercase())
        };
        let is_unknown =
            |prefix: &&String| !WORKLOADS.iter().any(|workload| matches(workload, prefix));
        if let Some(unknown) = self.filter.iter().find(is_unknown) {
            let names: Vec<_> = WORKLOADS.iter().map(|workload| workload.name).collect();
            bail_usage!("no workload is called {unknown} (workloads: {})", names.join(", "));
        }
        let is_wanted = |workload: &&Workload| {
            self.filter.is_empty() || self.filter.iter().any(|prefix| matches(workload, prefix))
        };
        Ok(WORKLOADS.iter().filter(is_wanted).collect())
    }
}

fn or_default<'a, T>(given: &'a [T], default: &'a [T]) -> &'a [T] {
    if given.is_empty() { default } else { given }
}

/// Puts `workload` in the boot that it can share, or in a new one.
fn add(boots: &mut Vec<Boot>, runtime: Runtime, setting: Setting, workload: &Workload) {
    let Workload { name, method, .. } = *workload;
    match boots
        .iter_mut()
        .find(|boot| (boot.runtime, boot.setting, boot.method) == (runtime, setting, method))
    {
        Some(boot) if boot.workloads.contains(&name) => {}
        Some(boot) => boot.workloads.push(name),
        None => boots.push(Boot { runtime, setting, method, workloads: vec![name] }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(arguments: &str) -> Vec<String> {
        let boots = Options::parse_from(arguments.split(' ')).plan().unwrap();
        let describe =
            |boot: &Boot| format!("{} {} {}", boot.runtime, boot.setting, boot.workloads.join("+"));
        boots.iter().map(describe).collect()
    }

    #[test]
    fn runtimes_take_turns_and_instructions_are_counted_once() {
        let round = [
            "Burrow 2 cores, size 1 park+spawn",
            "Go 2 cores, size 1 park+spawn",
            "tokio 2 cores, size 1 spawn",
        ];
        let expected = [&round[..], &round, &["icount 1 core, size 1 park+spawn"]].concat();
        assert_eq!(plan("bench spawn park --repeats 2"), expected);
    }

    #[test]
    fn a_workload_of_fixed_size_runs_at_one_size() {
        assert_eq!(
            plan("bench sleep_i,yield --sizes 0.1,1 --runtimes go --repeats 1"),
            ["Go 2 cores, size 0.1 yield", "Go 2 cores, size 1 yield+sleep_idle"]
        );
    }
}
